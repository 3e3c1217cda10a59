# The tests of how the plugin is chosen, and of btl_mpi. tests/mpi/run reads this file.
# shellcheck shell=sh disable=SC2034,SC2154 # the variables are shared with tests/mpi/run

# With these the plugin is preferred, but Open MPI has components of its own to fall back on.
prefer_the_plugin() {
    unset OMPI_MCA_osc
    export OMPI_MCA_pml=^ucx,cm OMPI_MCA_btl=^ofi,openib,uct,smcuda,tcp OMPI_MCA_btl_btlofi_exclusivity=65536
    [ "$component" = btl ] || export OMPI_MCA_pml_btlofi_priority=100
}

test_priority() {
    prefer_the_plugin
    export OMPI_MCA_pml_base_verbose=10
    launch "$cases" packing && says 'component btlofi selected' && counted messages_sent &&
        unset OMPI_MCA_pml_btlofi_priority && launch "$cases" packing && says 'component ob1 selected'
}

# The PML says why it cannot start, since the user has asked for it. The BTL may merely be installed.
test_stepping_aside() {
    prefer_the_plugin
    export "OMPI_MCA_${component}_btlofi_provider=nonesuch"
    launch "$cases" packing && if [ "$component" = pml ]; then says 'btlofi: .*nonesuch'; else silent; fi &&
        launch --mca "${component}_btlofi_verbose" 10 "$cases" packing && says 'btlofi: stepping aside.*nonesuch'
}

# Makes a copy of the product in the working directory, without the plugin's builds.
copy_without_builds() {
    mkdir -p bin lib/openmpi && cp "$build/bin/btl_mpi" bin && cp -P "$build"/lib/libbtlofi.so* lib &&
        cp -P "$plugins"/mca_* lib/openmpi
}

runs_without_us() {
    prefer_the_plugin
    component_path=$PWD/lib/openmpi:SYSTEM_DEFAULT
    launch "$cases" packing && says "btlofi: stepping aside: .*Open MPI v$series" &&
        { [ -z "$(counter messages_sent)" ] || complain "the plugin ran"; }
}

test_missing_build() {
    copy_without_builds && runs_without_us &&
        launch_in_vain bin/btl_mpi "$cases" packing && says "no build of the plugin fits Open MPI v$series"
}

test_misnamed_build() {
    copy_without_builds && cp "$plugins/btlofi-$other_series.so" "lib/openmpi/btlofi-$series.so" && runs_without_us
}

# usage: uses_nic NIC MPIRUN_OPTION...
uses_nic() {
    nic=$1
    shift
    launch --mca btl_btlofi_verbose 10 "$@" "$cases" packing && counted messages_sent && says "using provider .* on $nic"
}

test_interfaces() {
    unset BTL_INTERFACE
    wrapper=$top/tests/mpi/two-nics
    uses_nic second --mca btl_tcp_if_include second &&
        uses_nic first --mca btl_tcp_if_include 192.0.2.0/24 &&
        uses_nic second --mca btl_tcp_if_exclude lo,first &&
        uses_nic first --mca btl_tcp_if_include second --mca btl_btlofi_interface first
}

# Each library parameter must have an MCA parameter, except those of jobs and the two that the plugin sets itself.
test_parameters() {
    OMPI_MCA_mca_base_component_path=$component_path timeout "$deadline" "$ompi_info" --all --parsable >"$log" 2>&1 || return
    names=$("$build/bin/btl_info" --params | sed -n 's/^\([a-z_]*\) =.*/\1/p' | grep -Ev '^(job_|root|rank|size)|monitor|handlers')
    [ -n "$names" ] || complain "btl_info lists no parameter" || return
    [ "$component" = pml ] || names="$names exclusivity"
    for name in $names priority verbose counters memory_watch; do
        says ":param:${component}_btlofi_$name:help:" || return
    done
}

test_wrapper() {
    export OMPI_MCA_pml_base_verbose=10
    launch "$build/bin/btl_mpi" --counters "$cases" packing windows && says 'component btlofi selected' &&
        counted messages_sent puts gets
}

# The program is found by PATH and its Open MPI by LD_LIBRARY_PATH, and nobody asks for counters.
test_quiet_wrapper() {
    ldd "$build/bin/btl_mpi" >"$log" && { ! grep -q btlofi "$log" || complain "btl_mpi links the library"; } || return
    launch -x LD_LIBRARY_PATH="$libraries" "$build/bin/btl_mpi" NPopenmpi -i -n 1 -u 64 &&
        says 'Integrity check passed' && silent
}

# usage: refuses REASON COMMAND...
refuses() {
    reason=$1
    shift
    ! timeout "$deadline" "$@" >"$log" 2>&1 || complain "$* succeeded" || return
    says "$reason"
}

test_refusals() {
    copy_without_builds && rm -r lib/openmpi &&
        echo 'int main(void) { return 0; }' >empty.c && ${CC:-cc} -shared empty.c -o libmpich.so &&
        ${CC:-cc} empty.c -Wl,--no-as-needed,-rpath,. -L. -lmpich -o foreign &&
        refuses 'name a program' "$build/bin/btl_mpi" &&
        refuses 'nonesuch' "$build/bin/btl_mpi" --nonesuch "$cases" &&
        refuses 'cannot run ./nonesuch' "$build/bin/btl_mpi" ./nonesuch &&
        refuses 'not Open MPI' "$build/bin/btl_mpi" ./foreign &&
        refuses 'developer headers' bin/btl_mpi "$cases" packing
}
