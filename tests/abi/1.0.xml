<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libbtlofi.so.1'>
  <elf-function-symbols>
    <elf-symbol name='btl_add_procs' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allgather' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allgather_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allocate' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allreduce' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allreduce_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_alltoall' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_alltoall_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_arm' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_atomic' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_barrier' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_barrier_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_broadcast' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_broadcast_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_buffer' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_calc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_calc_put' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_calc_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_cancel' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_create' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_destroy' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_notify' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_put' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_start' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_chain_wait' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_close' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_compare_swap' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_context_create' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_context_current' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_context_destroy' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_delete_procs' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_deregister' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_describe_param' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_descriptor' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_direct_pointer' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_done' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_dump' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_data' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_keep' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_proc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_status' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_expect' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fence' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fetch' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_flush' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_flush_timed' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fragment_alloc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fragment_free' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fragment_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_address' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_attributes' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_counters' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_strided' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_getv' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_hold' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_describe' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_endpoint' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_join' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_leave' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_receive' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_last_error' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_link_name' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_list_providers' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_memory_released' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_module_flush' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_module_progress' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_open' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_progress' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_put' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_put_notify' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_put_strided' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_putv' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_region_key' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_register' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_release' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reply' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_self' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_send_any' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_sendv' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_announce_handler' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_error_handler' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_handler' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_create' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_destroy' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_rank' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_size' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_wait' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_wake' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_alloc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_atomic' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_compare_swap' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_create' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_destroy' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_fence' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_free' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_get' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_get_strided' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_pointer' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_prepare' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_put' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_put_all' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_put_signal' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_put_strided' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_quiet' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_wait_until' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='src/atomics/calls.c' language='LANG_C11'>
    <enum-decl name='btl_op' id='type-id-1'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_ADD' value='0'/>
      <enumerator name='BTL_AND' value='1'/>
      <enumerator name='BTL_OR' value='2'/>
      <enumerator name='BTL_XOR' value='3'/>
      <enumerator name='BTL_MIN' value='4'/>
      <enumerator name='BTL_MAX' value='5'/>
      <enumerator name='BTL_SWAP' value='6'/>
      <enumerator name='BTL_PRODUCT' value='7'/>
    </enum-decl>
    <enum-decl name='btl_type' id='type-id-3'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_INT8' value='0'/>
      <enumerator name='BTL_UINT8' value='1'/>
      <enumerator name='BTL_INT16' value='2'/>
      <enumerator name='BTL_UINT16' value='3'/>
      <enumerator name='BTL_INT32' value='4'/>
      <enumerator name='BTL_UINT32' value='5'/>
      <enumerator name='BTL_INT64' value='6'/>
      <enumerator name='BTL_UINT64' value='7'/>
      <enumerator name='BTL_FLOAT' value='8'/>
      <enumerator name='BTL_DOUBLE' value='9'/>
    </enum-decl>
    <type-decl name='int' size-in-bits='32' id='type-id-4'/>
    <class-decl name='btl_completion' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-5'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='callback' type-id='type-id-6' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='pending' type-id='type-id-8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='status' type-id='type-id-9' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='private_next' type-id='type-id-10' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='private_flags' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='private_spare' type-id='type-id-12' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='type-id-4' id='type-id-13'/>
    <typedef-decl name='__uint32_t' type-id='type-id-14' id='type-id-15'/>
    <typedef-decl name='__uint64_t' type-id='type-id-16' id='type-id-17'/>
    <typedef-decl name='int32_t' type-id='type-id-13' id='type-id-9'/>
    <typedef-decl name='uint32_t' type-id='type-id-15' id='type-id-8'/>
    <typedef-decl name='uint64_t' type-id='type-id-17' id='type-id-11'/>
    <array-type-def dimensions='1' type-id='type-id-11' size-in-bits='128' id='type-id-12'>
      <subrange length='2' type-id='type-id-16' id='type-id-18'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='type-id-2'/>
    <type-decl name='unsigned int' size-in-bits='32' id='type-id-14'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-16'/>
    <pointer-type-def type-id='type-id-5' size-in-bits='64' id='type-id-10'/>
    <pointer-type-def type-id='type-id-19' size-in-bits='64' id='type-id-6'/>
    <pointer-type-def type-id='type-id-20' size-in-bits='64' id='type-id-7'/>
    <type-decl name='void' id='type-id-20'/>
    <function-decl name='btl_atomic' mangled-name='btl_atomic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_atomic@@BTLOFI_1.0'>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-7' name='operand'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_compare_swap' mangled-name='btl_compare_swap' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_compare_swap@@BTLOFI_1.0'>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-7' name='expected'/>
      <parameter type-id='type-id-7' name='desired'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-19'>
      <parameter type-id='type-id-10'/>
      <return type-id='type-id-20'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/base/error.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-21'/>
    <qualified-type-def type-id='type-id-21' const='yes' id='type-id-22'/>
    <pointer-type-def type-id='type-id-22' size-in-bits='64' id='type-id-23'/>
    <function-decl name='btl_last_error' mangled-name='btl_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_last_error@@BTLOFI_1.0'>
      <return type-id='type-id-23'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/chain/build.c' language='LANG_C11'>
    <class-decl name='btl_block' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-24'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='address' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='key' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_calc' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-25'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='op' type-id='type-id-1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='type' type-id='type-id-3' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='result' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='left' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='right' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='iovec' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-27'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='iov_base' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='iov_len' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='size_t' type-id='type-id-16' id='type-id-26'/>
    <qualified-type-def type-id='type-id-24' const='yes' id='type-id-28'/>
    <pointer-type-def type-id='type-id-28' size-in-bits='64' id='type-id-29'/>
    <qualified-type-def type-id='type-id-25' const='yes' id='type-id-30'/>
    <pointer-type-def type-id='type-id-30' size-in-bits='64' id='type-id-31'/>
    <qualified-type-def type-id='type-id-27' const='yes' id='type-id-32'/>
    <pointer-type-def type-id='type-id-32' size-in-bits='64' id='type-id-33'/>
    <pointer-type-def type-id='type-id-7' size-in-bits='64' id='type-id-34'/>
    <function-decl name='btl_chain_create' mangled-name='btl_chain_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-8' name='tag'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_destroy' mangled-name='btl_chain_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_buffer' mangled-name='btl_chain_buffer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_buffer@@BTLOFI_1.0'>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-34' name='buffer'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_wait' mangled-name='btl_chain_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_wait@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-33' name='buffers'/>
      <parameter type-id='type-id-26' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_send' mangled-name='btl_chain_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-33' name='pieces'/>
      <parameter type-id='type-id-26' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_notify' mangled-name='btl_chain_notify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_notify@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_put' mangled-name='btl_chain_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-33' name='pieces'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-29' name='block'/>
      <parameter type-id='type-id-26' name='offset'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_calc' mangled-name='btl_chain_calc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_calc@@BTLOFI_1.0'>
      <parameter type-id='type-id-31' name='calc'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_calc_send' mangled-name='btl_chain_calc_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_calc_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-31' name='calc'/>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_calc_put' mangled-name='btl_chain_calc_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_calc_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-31' name='calc'/>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-29' name='block'/>
      <parameter type-id='type-id-26' name='offset'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/chain/run.c' language='LANG_C11'>
    <function-decl name='btl_chain_start' mangled-name='btl_chain_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_start@@BTLOFI_1.0'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_cancel' mangled-name='btl_chain_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_cancel@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/collective/calls.c' language='LANG_C11'>
    <function-decl name='btl_barrier' mangled-name='btl_barrier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_barrier@@BTLOFI_1.0'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_barrier_chain' mangled-name='btl_barrier_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_barrier_chain@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_broadcast' mangled-name='btl_broadcast' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_broadcast@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_broadcast_chain' mangled-name='btl_broadcast_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_broadcast_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allgather' mangled-name='btl_allgather' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allgather@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allgather_chain' mangled-name='btl_allgather_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allgather_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_alltoall' mangled-name='btl_alltoall' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_alltoall@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_alltoall_chain' mangled-name='btl_alltoall_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_alltoall_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce' mangled-name='btl_reduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce_chain' mangled-name='btl_reduce_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-4' name='root'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allreduce' mangled-name='btl_allreduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allreduce@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allreduce_chain' mangled-name='btl_allreduce_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allreduce_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/calls.c' language='LANG_C11'>
    <qualified-type-def type-id='type-id-5' const='yes' id='type-id-35'/>
    <pointer-type-def type-id='type-id-35' size-in-bits='64' id='type-id-36'/>
    <function-decl name='btl_done' mangled-name='btl_done' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_done@@BTLOFI_1.0'>
      <parameter type-id='type-id-36' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_hold' mangled-name='btl_hold' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_hold@@BTLOFI_1.0'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_release' mangled-name='btl_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_release@@BTLOFI_1.0'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_expect' mangled-name='btl_expect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_expect@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='expecting'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_link_name' mangled-name='btl_link_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_link_name@@BTLOFI_1.0'>
      <return type-id='type-id-23'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/pool.c' language='LANG_C11'>
    <function-decl name='btl_context_destroy' mangled-name='btl_context_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_context_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/progress.c' language='LANG_C11'>
    <function-decl name='btl_progress' mangled-name='btl_progress' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_progress@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/sleep.c' language='LANG_C11'>
    <function-decl name='btl_wake' mangled-name='btl_wake' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_wake@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_descriptor' mangled-name='btl_descriptor' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_descriptor@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_arm' mangled-name='btl_arm' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_arm@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/wait.c' language='LANG_C11'>
    <function-decl name='btl_wait' mangled-name='btl_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_wait@@BTLOFI_1.0'>
      <parameter type-id='type-id-10' name='completion'/>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_flush' mangled-name='btl_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_flush@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_flush_timed' mangled-name='btl_flush_timed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_flush_timed@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/endpoint/peers.c' language='LANG_C11'>
    <function-decl name='btl_endpoint_keep' mangled-name='btl_endpoint_keep' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_keep@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_proc' mangled-name='btl_endpoint_proc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_proc@@BTLOFI_1.0'>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='btl_endpoint_status' mangled-name='btl_endpoint_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_status@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_data' mangled-name='btl_endpoint_data' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_data@@BTLOFI_1.0'>
      <return type-id='type-id-34'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/blocking.c' language='LANG_C11'>
    <pointer-type-def type-id='type-id-4' size-in-bits='64' id='type-id-37'/>
    <pointer-type-def type-id='type-id-26' size-in-bits='64' id='type-id-38'/>
    <function-decl name='btl_job_send' mangled-name='btl_job_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-26' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_receive' mangled-name='btl_job_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_receive@@BTLOFI_1.0'>
      <parameter type-id='type-id-37' name='rank'/>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-38' name='size'/>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/job.c' language='LANG_C11'>
    <class-decl name='btl_job_info' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-39'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rank' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='ranks' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='local_ranks' type-id='type-id-40' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='local_count' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='launcher' type-id='type-id-23' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_job_options' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-41'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='module' type-id='type-id-42' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='allgather' type-id='type-id-43' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='rank' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='ranks' type-id='type-id-4' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_options' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-44'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='flags' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='proc' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='params' type-id='type-id-45' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_allgather_function' type-id='type-id-46' id='type-id-43'/>
    <pointer-type-def type-id='type-id-39' size-in-bits='64' id='type-id-47'/>
    <qualified-type-def type-id='type-id-41' const='yes' id='type-id-48'/>
    <pointer-type-def type-id='type-id-48' size-in-bits='64' id='type-id-49'/>
    <qualified-type-def type-id='type-id-44' const='yes' id='type-id-50'/>
    <pointer-type-def type-id='type-id-50' size-in-bits='64' id='type-id-42'/>
    <qualified-type-def type-id='type-id-23' const='yes' id='type-id-51'/>
    <pointer-type-def type-id='type-id-51' size-in-bits='64' id='type-id-45'/>
    <qualified-type-def type-id='type-id-4' const='yes' id='type-id-52'/>
    <pointer-type-def type-id='type-id-52' size-in-bits='64' id='type-id-40'/>
    <pointer-type-def type-id='type-id-53' size-in-bits='64' id='type-id-46'/>
    <function-decl name='btl_job_join' mangled-name='btl_job_join' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_join@@BTLOFI_1.0'>
      <parameter type-id='type-id-49' name='given'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_leave' mangled-name='btl_job_leave' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_leave@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_describe' mangled-name='btl_job_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_describe@@BTLOFI_1.0'>
      <parameter type-id='type-id-47' name='info'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_endpoint' mangled-name='btl_job_endpoint' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_endpoint@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-53'>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-26'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-4'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/team.c' language='LANG_C11'>
    <function-decl name='btl_team_create' mangled-name='btl_team_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-40' name='ranks'/>
      <parameter type-id='type-id-26' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_destroy' mangled-name='btl_team_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_rank' mangled-name='btl_team_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_rank@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_size' mangled-name='btl_team_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_size@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/message/fragment.c' language='LANG_C11'>
    <class-decl name='btl_fragment' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-54'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='room' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-54' size-in-bits='64' id='type-id-55'/>
    <pointer-type-def type-id='type-id-55' size-in-bits='64' id='type-id-56'/>
    <function-decl name='btl_fragment_alloc' mangled-name='btl_fragment_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fragment_alloc@@BTLOFI_1.0'>
      <parameter type-id='type-id-56' name='lent'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_fragment_send' mangled-name='btl_fragment_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fragment_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-55' name='lent'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_fragment_free' mangled-name='btl_fragment_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fragment_free@@BTLOFI_1.0'>
      <parameter type-id='type-id-55' name='lent'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/message/large.c' language='LANG_C11'>
    <function-decl name='btl_fetch' mangled-name='btl_fetch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fetch@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/message/send.c' language='LANG_C11'>
    <class-decl name='btl_message' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-57'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='header' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='header_size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='tag' type-id='type-id-8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='can_reply' type-id='type-id-8' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='type-id-57' const='yes' id='type-id-58'/>
    <pointer-type-def type-id='type-id-58' size-in-bits='64' id='type-id-59'/>
    <function-decl name='btl_send' mangled-name='btl_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-14' name='flags'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_sendv' mangled-name='btl_sendv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_sendv@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-7' name='header'/>
      <parameter type-id='type-id-26' name='header_size'/>
      <parameter type-id='type-id-33' name='pieces'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_send_any' mangled-name='btl_send_any' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_send_any@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-7' name='header'/>
      <parameter type-id='type-id-26' name='header_size'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reply' mangled-name='btl_reply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reply@@BTLOFI_1.0'>
      <parameter type-id='type-id-59' name='request'/>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-7' name='header'/>
      <parameter type-id='type-id-26' name='header_size'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-14' name='flags'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/calls.c' language='LANG_C11'>
    <enum-decl name='btl_context_kind' id='type-id-60'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_CONTEXT_SHARED' value='0'/>
      <enumerator name='BTL_CONTEXT_PRIVATE' value='1'/>
    </enum-decl>
    <class-decl name='btl_address' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-61'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='bytes' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_error' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-62'>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='proc' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='status' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='160'>
        <var-decl name='peer_lost' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='text' type-id='type-id-23' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_error_handler' type-id='type-id-63' id='type-id-64'/>
    <typedef-decl name='btl_handler' type-id='type-id-65' id='type-id-66'/>
    <pointer-type-def type-id='type-id-61' size-in-bits='64' id='type-id-67'/>
    <qualified-type-def type-id='type-id-61' const='yes' id='type-id-68'/>
    <pointer-type-def type-id='type-id-68' size-in-bits='64' id='type-id-69'/>
    <qualified-type-def type-id='type-id-62' const='yes' id='type-id-70'/>
    <pointer-type-def type-id='type-id-70' size-in-bits='64' id='type-id-71'/>
    <pointer-type-def type-id='type-id-72' size-in-bits='64' id='type-id-63'/>
    <pointer-type-def type-id='type-id-73' size-in-bits='64' id='type-id-65'/>
    <function-decl name='btl_get_address' mangled-name='btl_get_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_address@@BTLOFI_1.0'>
      <parameter type-id='type-id-67' name='address'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_add_procs' mangled-name='btl_add_procs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_add_procs@@BTLOFI_1.0'>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-69' name='addresses'/>
      <parameter type-id='type-id-37' name='results'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_delete_procs' mangled-name='btl_delete_procs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_delete_procs@@BTLOFI_1.0'>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-37' name='results'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_self' mangled-name='btl_self' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_self@@BTLOFI_1.0'>
      <return type-id='type-id-20'/>
    </function-decl>
    <function-decl name='btl_set_handler' mangled-name='btl_set_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_handler@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-66' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_set_announce_handler' mangled-name='btl_set_announce_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_announce_handler@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-66' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_set_error_handler' mangled-name='btl_set_error_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_error_handler@@BTLOFI_1.0'>
      <parameter type-id='type-id-64' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_register' mangled-name='btl_register' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_register@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='address'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-14' name='access'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allocate' mangled-name='btl_allocate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allocate@@BTLOFI_1.0'>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-14' name='access'/>
      <parameter type-id='type-id-34' name='address'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_context_current' mangled-name='btl_context_current' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_context_current@@BTLOFI_1.0'>
      <return type-id='type-id-20'/>
    </function-decl>
    <function-decl name='btl_context_create' mangled-name='btl_context_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_context_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-60' name='kind'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_module_progress' mangled-name='btl_module_progress' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_module_progress@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_module_flush' mangled-name='btl_module_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_module_flush@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-72'>
      <parameter type-id='type-id-71'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-20'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-73'>
      <parameter type-id='type-id-59'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-20'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/close.c' language='LANG_C11'>
    <function-decl name='btl_close' mangled-name='btl_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_close@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/open.c' language='LANG_C11'>
    <class-decl name='btl_provider' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-74'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='domain' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='fabric' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='refusal' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='chosen' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='features' type-id='type-id-11' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_provider_visitor' type-id='type-id-75' id='type-id-76'/>
    <qualified-type-def type-id='type-id-74' const='yes' id='type-id-77'/>
    <pointer-type-def type-id='type-id-77' size-in-bits='64' id='type-id-78'/>
    <pointer-type-def type-id='type-id-79' size-in-bits='64' id='type-id-75'/>
    <function-decl name='btl_open' mangled-name='btl_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_open@@BTLOFI_1.0'>
      <parameter type-id='type-id-42' name='given'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_list_providers' mangled-name='btl_list_providers' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_list_providers@@BTLOFI_1.0'>
      <parameter type-id='type-id-42' name='given'/>
      <parameter type-id='type-id-76' name='visit'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-79'>
      <parameter type-id='type-id-78'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-20'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/report.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-21' size-in-bits='8' id='type-id-80'>
      <subrange length='1' type-id='type-id-16' id='type-id-81'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-21' size-in-bits='160' id='type-id-82'>
      <subrange length='20' type-id='type-id-16' id='type-id-83'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-21' size-in-bits='2048' id='type-id-84'>
      <subrange length='256' type-id='type-id-16' id='type-id-85'/>
    </array-type-def>
    <type-decl name='long int' size-in-bits='64' id='type-id-86'/>
    <type-decl name='signed char' size-in-bits='8' id='type-id-87'/>
    <class-decl name='_IO_FILE' size-in-bits='1728' is-struct='yes' visibility='default' id='type-id-88'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='_flags' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='_IO_read_ptr' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='_IO_read_end' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='_IO_read_base' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='_IO_write_base' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='_IO_write_ptr' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='_IO_write_end' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='_IO_buf_base' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='_IO_buf_end' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='_IO_save_base' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='_IO_backup_base' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='_IO_save_end' type-id='type-id-89' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='_markers' type-id='type-id-90' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='_chain' type-id='type-id-91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='_fileno' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='928'>
        <var-decl name='_flags2' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='_old_offset' type-id='type-id-92' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='_cur_column' type-id='type-id-93' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1040'>
        <var-decl name='_vtable_offset' type-id='type-id-87' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1048'>
        <var-decl name='_shortbuf' type-id='type-id-80' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='_lock' type-id='type-id-94' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='_offset' type-id='type-id-95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='_codecvt' type-id='type-id-96' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='_wide_data' type-id='type-id-97' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='_freeres_list' type-id='type-id-91' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='_freeres_buf' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='__pad5' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='_mode' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1568'>
        <var-decl name='_unused2' type-id='type-id-82' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_attributes' size-in-bits='832' is-struct='yes' visibility='default' id='type-id-98'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='proc' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='provider' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='domain' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='fabric_major' type-id='type-id-8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='288'>
        <var-decl name='fabric_minor' type-id='type-id-8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='features' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='max_eager' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='max_header' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='max_message' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='key_size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='address_size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='receivers' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='contexts' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_counters' size-in-bits='1536' is-struct='yes' visibility='default' id='type-id-99'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='messages_sent' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='messages_received' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bytes_sent' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='bytes_received' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='packets_sent' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='packets_received' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='packets_dropped' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='puts' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='gets' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='atomics' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='bytes_put' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='bytes_got' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='native_operations' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='refused_credits' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='refused_fragments' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='refused_operations' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='refused_link' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='cache_hits' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='cache_misses' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='cache_evictions' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='cache_invalidations' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='endpoints' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='peers_failed' type-id='type-id-11' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_param' size-in-bits='2368' is-struct='yes' visibility='default' id='type-id-100'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='accepts' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='preset' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='help' type-id='type-id-23' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='value' type-id='type-id-84' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='FILE' type-id='type-id-88' id='type-id-101'/>
    <typedef-decl name='_IO_lock_t' type-id='type-id-20' id='type-id-102'/>
    <typedef-decl name='__off64_t' type-id='type-id-86' id='type-id-95'/>
    <typedef-decl name='__off_t' type-id='type-id-86' id='type-id-92'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='type-id-93'/>
    <pointer-type-def type-id='type-id-101' size-in-bits='64' id='type-id-103'/>
    <pointer-type-def type-id='type-id-88' size-in-bits='64' id='type-id-91'/>
    <pointer-type-def type-id='type-id-104' size-in-bits='64' id='type-id-96'/>
    <pointer-type-def type-id='type-id-102' size-in-bits='64' id='type-id-94'/>
    <pointer-type-def type-id='type-id-105' size-in-bits='64' id='type-id-90'/>
    <pointer-type-def type-id='type-id-106' size-in-bits='64' id='type-id-97'/>
    <pointer-type-def type-id='type-id-98' size-in-bits='64' id='type-id-107'/>
    <pointer-type-def type-id='type-id-99' size-in-bits='64' id='type-id-108'/>
    <pointer-type-def type-id='type-id-100' size-in-bits='64' id='type-id-109'/>
    <pointer-type-def type-id='type-id-21' size-in-bits='64' id='type-id-89'/>
    <class-decl name='_IO_codecvt' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-104'/>
    <class-decl name='_IO_marker' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-105'/>
    <class-decl name='_IO_wide_data' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-106'/>
    <function-decl name='btl_get_attributes' mangled-name='btl_get_attributes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_attributes@@BTLOFI_1.0'>
      <parameter type-id='type-id-107' name='attributes'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get_counters' mangled-name='btl_get_counters' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_counters@@BTLOFI_1.0'>
      <parameter type-id='type-id-108' name='counters'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_describe_param' mangled-name='btl_describe_param' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_describe_param@@BTLOFI_1.0'>
      <parameter type-id='type-id-26' name='index'/>
      <parameter type-id='type-id-109' name='param'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_dump' mangled-name='btl_dump' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_dump@@BTLOFI_1.0'>
      <parameter type-id='type-id-103' name='stream'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/rcache/monitor.c' language='LANG_C11'>
    <function-decl name='btl_memory_released' mangled-name='btl_memory_released' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_memory_released@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='address'/>
      <parameter type-id='type-id-26' name='size'/>
      <return type-id='type-id-20'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/rcache/region.c' language='LANG_C11'>
    <function-decl name='btl_deregister' mangled-name='btl_deregister' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_deregister@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_region_key' mangled-name='btl_region_key' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_region_key@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='key'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/rdma/calls.c' language='LANG_C11'>
    <class-decl name='btl_piece' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-110'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='local' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='address' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_stride' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-111'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='block' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='local_stride' type-id='type-id-26' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='remote_stride' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='type-id-110' const='yes' id='type-id-112'/>
    <pointer-type-def type-id='type-id-112' size-in-bits='64' id='type-id-113'/>
    <qualified-type-def type-id='type-id-111' const='yes' id='type-id-114'/>
    <pointer-type-def type-id='type-id-114' size-in-bits='64' id='type-id-115'/>
    <function-decl name='btl_put' mangled-name='btl_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get' mangled-name='btl_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_putv' mangled-name='btl_putv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_putv@@BTLOFI_1.0'>
      <parameter type-id='type-id-113' name='pieces'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_getv' mangled-name='btl_getv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_getv@@BTLOFI_1.0'>
      <parameter type-id='type-id-113' name='pieces'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_put_strided' mangled-name='btl_put_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_put_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-115' name='stride'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get_strided' mangled-name='btl_get_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-115' name='stride'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_put_notify' mangled-name='btl_put_notify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_put_notify@@BTLOFI_1.0'>
      <parameter type-id='type-id-113' name='pieces'/>
      <parameter type-id='type-id-26' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-14' name='tag'/>
      <parameter type-id='type-id-11' name='value'/>
      <parameter type-id='type-id-14' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_fence' mangled-name='btl_fence' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fence@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_direct_pointer' mangled-name='btl_direct_pointer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_direct_pointer@@BTLOFI_1.0'>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <return type-id='type-id-7'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/access.c' language='LANG_C11'>
    <function-decl name='btl_window_put' mangled-name='btl_window_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_get' mangled-name='btl_window_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_get@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_put_strided' mangled-name='btl_window_put_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-115' name='stride'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_get_strided' mangled-name='btl_window_get_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_get_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-115' name='stride'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_put_all' mangled-name='btl_window_put_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put_all@@BTLOFI_1.0'>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_put_signal' mangled-name='btl_window_put_signal' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put_signal@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-11' name='signal'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-11' name='value'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_atomic' mangled-name='btl_window_atomic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_atomic@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-7' name='operand'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_compare_swap' mangled-name='btl_window_compare_swap' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_compare_swap@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-7' name='expected'/>
      <parameter type-id='type-id-7' name='desired'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/sync.c' language='LANG_C11'>
    <enum-decl name='btl_condition' id='type-id-116'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_EQ' value='0'/>
      <enumerator name='BTL_NE' value='1'/>
      <enumerator name='BTL_LT' value='2'/>
      <enumerator name='BTL_LE' value='3'/>
      <enumerator name='BTL_GT' value='4'/>
      <enumerator name='BTL_GE' value='5'/>
    </enum-decl>
    <function-decl name='btl_window_wait_until' mangled-name='btl_window_wait_until' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_wait_until@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='word'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-116' name='condition'/>
      <parameter type-id='type-id-7' name='value'/>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_fence' mangled-name='btl_window_fence' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_fence@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_quiet' mangled-name='btl_window_quiet' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_quiet@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_pointer' mangled-name='btl_window_pointer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_pointer@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <return type-id='type-id-7'/>
    </function-decl>
    <function-decl name='btl_window_prepare' mangled-name='btl_window_prepare' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_prepare@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-26' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/window.c' language='LANG_C11'>
    <class-decl name='btl_segment' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-117'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='base' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-26' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-117' size-in-bits='64' id='type-id-118'/>
    <function-decl name='btl_window_create' mangled-name='btl_window_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-118' name='segments'/>
      <parameter type-id='type-id-26' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_destroy' mangled-name='btl_window_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_alloc' mangled-name='btl_window_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_alloc@@BTLOFI_1.0'>
      <parameter type-id='type-id-26' name='size'/>
      <parameter type-id='type-id-26' name='alignment'/>
      <parameter type-id='type-id-34' name='object'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_free' mangled-name='btl_window_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_free@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='object'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
