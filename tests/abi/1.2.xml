<abi-corpus version='2.1' architecture='elf-amd-x86_64' soname='libbtlofi.so.1'>
  <elf-function-symbols>
    <elf-symbol name='btl_accumulate' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_accumulatev' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_add_procs' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allgather' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allgather_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allgather_into' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allgatherv' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allocate' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allreduce' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allreduce_by' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_allreduce_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_alltoall' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_alltoall_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_alltoallv' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_arm' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_atomic' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_barrier' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_barrier_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_broadcast' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_broadcast_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_cancel' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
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
    <elf-symbol name='btl_connect' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_context_create' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_context_current' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_context_destroy' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_delete_procs' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_deregister' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_describe_param' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_describe_rail' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_descriptor' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_direct_latch' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_direct_pointer' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_disconnect' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_done' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_dump' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_abort' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_address' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_data' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_keep' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_proc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_release' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_retain' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_endpoint_status' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_expect' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fence' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fetch' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_flush' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_flush_start' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_flush_timed' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fragment_alloc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fragment_free' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_fragment_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_gather' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_gatherv' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_address' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_attributes' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_counters' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_endpoint_counters' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_notify' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_get_strided' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_getv' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_hold' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_invoke' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_abort' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_describe' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_detach' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_endpoint' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_join' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_leave' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_lost' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_receive' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_job_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_last_error' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_latch_leave' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_latch_take' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_link_name' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_list_pending' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_list_providers' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_listen' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_listener_close' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_listener_port' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_memory_released' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_module_flush' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_module_progress' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_open' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_open_fabric' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_progress' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_push' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_put' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_put_notify' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_put_strided' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_putv' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce_by' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce_chain' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce_scatter' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reduce_scatter_by' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_region_key' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_register' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_release' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_reply' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_scan' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_scan_by' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_scatter' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_scatterv' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_self' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_send' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_send_any' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_sendv' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_announce_handler' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_error_handler' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_handler' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_log_handler' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_pack_delay' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_routine' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_set_stall_handler' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_cancel' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_context' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_context_at' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_probe' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_recall' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_receive' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_receive_claimed' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_receive_claimed_packed' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_receive_packed' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_receivev' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_send' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_send_packed' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_tag_sendv' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_create' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_create_keyed' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_destroy' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_member' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_of_endpoints' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_rank' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_set_progress' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_shrink' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_size' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_team_split' version='BTLOFI_1.2' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_version' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_wait' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_wake' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_alloc' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_atomic' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_atomic_read' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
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
    <elf-symbol name='btl_window_realloc' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_wait_for' version='BTLOFI_1.1' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='btl_window_wait_until' version='BTLOFI_1.0' is-default-version='yes' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='src/atomics/accumulate_calls.c' language='LANG_C11'>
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
    <class-decl name='btl_update' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-13'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='source' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='result' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='address' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='__int32_t' type-id='type-id-4' id='type-id-15'/>
    <typedef-decl name='__uint32_t' type-id='type-id-16' id='type-id-17'/>
    <typedef-decl name='__uint64_t' type-id='type-id-18' id='type-id-19'/>
    <typedef-decl name='int32_t' type-id='type-id-15' id='type-id-9'/>
    <typedef-decl name='size_t' type-id='type-id-18' id='type-id-14'/>
    <typedef-decl name='uint32_t' type-id='type-id-17' id='type-id-8'/>
    <typedef-decl name='uint64_t' type-id='type-id-19' id='type-id-11'/>
    <array-type-def dimensions='1' type-id='type-id-11' size-in-bits='128' id='type-id-12'>
      <subrange length='2' type-id='type-id-18' id='type-id-20'/>
    </array-type-def>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='type-id-2'/>
    <type-decl name='unsigned int' size-in-bits='32' id='type-id-16'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='type-id-18'/>
    <pointer-type-def type-id='type-id-5' size-in-bits='64' id='type-id-10'/>
    <qualified-type-def type-id='type-id-13' const='yes' id='type-id-21'/>
    <pointer-type-def type-id='type-id-21' size-in-bits='64' id='type-id-22'/>
    <pointer-type-def type-id='type-id-23' size-in-bits='64' id='type-id-6'/>
    <pointer-type-def type-id='type-id-24' size-in-bits='64' id='type-id-7'/>
    <type-decl name='void' id='type-id-24'/>
    <function-decl name='btl_accumulate' mangled-name='btl_accumulate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_accumulate@@BTLOFI_1.2'>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-22' name='update'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_accumulatev' mangled-name='btl_accumulatev' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_accumulatev@@BTLOFI_1.2'>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-22' name='updates'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-23'>
      <parameter type-id='type-id-10'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/atomics/calls.c' language='LANG_C11'>
    <function-decl name='btl_atomic' mangled-name='btl_atomic' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_atomic@@BTLOFI_1.0'>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-7' name='operand'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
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
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/atomics/routines.c' language='LANG_C11'>
    <class-decl name='btl_call' size-in-bits='384' is-struct='yes' visibility='default' id='type-id-25'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='address' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='request' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='request_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='answer' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='answer_size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='type-id-25' const='yes' id='type-id-26'/>
    <pointer-type-def type-id='type-id-26' size-in-bits='64' id='type-id-27'/>
    <function-decl name='btl_invoke' mangled-name='btl_invoke' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_invoke@@BTLOFI_1.2'>
      <parameter type-id='type-id-16' name='routine'/>
      <parameter type-id='type-id-27' name='call'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/base/error.c' language='LANG_C11'>
    <type-decl name='char' size-in-bits='8' id='type-id-28'/>
    <qualified-type-def type-id='type-id-28' const='yes' id='type-id-29'/>
    <pointer-type-def type-id='type-id-29' size-in-bits='64' id='type-id-30'/>
    <function-decl name='btl_last_error' mangled-name='btl_last_error' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_last_error@@BTLOFI_1.0'>
      <return type-id='type-id-30'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/base/latch.c' language='LANG_C11'>
    <class-decl name='btl_latch' size-in-bits='32' is-struct='yes' visibility='default' id='type-id-31'/>
    <typedef-decl name='btl_latch' type-id='type-id-31' id='type-id-32'/>
    <pointer-type-def type-id='type-id-32' size-in-bits='64' id='type-id-33'/>
    <function-decl name='btl_latch_take' mangled-name='btl_latch_take' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_latch_take@@BTLOFI_1.2'>
      <parameter type-id='type-id-33' name='latch'/>
      <return type-id='type-id-24'/>
    </function-decl>
    <function-decl name='btl_latch_leave' mangled-name='btl_latch_leave' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_latch_leave@@BTLOFI_1.2'>
      <parameter type-id='type-id-33' name='latch'/>
      <return type-id='type-id-24'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/base/log.c' language='LANG_C11'>
    <enum-decl name='btl_log_level' id='type-id-34'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_LOG_ERROR' value='1'/>
      <enumerator name='BTL_LOG_WARN' value='2'/>
      <enumerator name='BTL_LOG_INFO' value='3'/>
      <enumerator name='BTL_LOG_DEBUG' value='4'/>
    </enum-decl>
    <typedef-decl name='btl_log_handler' type-id='type-id-35' id='type-id-36'/>
    <pointer-type-def type-id='type-id-37' size-in-bits='64' id='type-id-35'/>
    <function-decl name='btl_set_log_handler' mangled-name='btl_set_log_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_log_handler@@BTLOFI_1.1'>
      <parameter type-id='type-id-36' name='function'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-24'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-37'>
      <parameter type-id='type-id-34'/>
      <parameter type-id='type-id-30'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/chain/build.c' language='LANG_C11'>
    <class-decl name='btl_block' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-38'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='address' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='key' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_calc' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-39'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='op' type-id='type-id-1' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='type' type-id='type-id-3' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='type-id-14' visibility='default'/>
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
    <class-decl name='iovec' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-40'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='iov_base' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='iov_len' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='type-id-38' const='yes' id='type-id-41'/>
    <pointer-type-def type-id='type-id-41' size-in-bits='64' id='type-id-42'/>
    <qualified-type-def type-id='type-id-39' const='yes' id='type-id-43'/>
    <pointer-type-def type-id='type-id-43' size-in-bits='64' id='type-id-44'/>
    <qualified-type-def type-id='type-id-40' const='yes' id='type-id-45'/>
    <pointer-type-def type-id='type-id-45' size-in-bits='64' id='type-id-46'/>
    <pointer-type-def type-id='type-id-7' size-in-bits='64' id='type-id-47'/>
    <function-decl name='btl_chain_create' mangled-name='btl_chain_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-8' name='tag'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_destroy' mangled-name='btl_chain_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_buffer' mangled-name='btl_chain_buffer' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_buffer@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-47' name='buffer'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_wait' mangled-name='btl_chain_wait' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_wait@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-46' name='buffers'/>
      <parameter type-id='type-id-14' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_send' mangled-name='btl_chain_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-46' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_notify' mangled-name='btl_chain_notify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_notify@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_put' mangled-name='btl_chain_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-46' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-42' name='block'/>
      <parameter type-id='type-id-14' name='offset'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_calc' mangled-name='btl_chain_calc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_calc@@BTLOFI_1.0'>
      <parameter type-id='type-id-44' name='calc'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_calc_send' mangled-name='btl_chain_calc_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_calc_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-44' name='calc'/>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_chain_calc_put' mangled-name='btl_chain_calc_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_chain_calc_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-44' name='calc'/>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-42' name='block'/>
      <parameter type-id='type-id-14' name='offset'/>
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
    <enum-decl name='btl_scan_kind' id='type-id-48'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_INCLUSIVE' value='0'/>
      <enumerator name='BTL_EXCLUSIVE' value='1'/>
    </enum-decl>
    <class-decl name='btl_reduction' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-49'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='element_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='combine' type-id='type-id-50' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_combine_function' type-id='type-id-51' id='type-id-50'/>
    <qualified-type-def type-id='type-id-49' const='yes' id='type-id-52'/>
    <pointer-type-def type-id='type-id-52' size-in-bits='64' id='type-id-53'/>
    <qualified-type-def type-id='type-id-14' const='yes' id='type-id-54'/>
    <pointer-type-def type-id='type-id-54' size-in-bits='64' id='type-id-55'/>
    <pointer-type-def type-id='type-id-56' size-in-bits='64' id='type-id-51'/>
    <function-decl name='btl_barrier' mangled-name='btl_barrier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_barrier@@BTLOFI_1.0'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_barrier_chain' mangled-name='btl_barrier_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_barrier_chain@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_broadcast' mangled-name='btl_broadcast' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_broadcast@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_broadcast_chain' mangled-name='btl_broadcast_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_broadcast_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allgather' mangled-name='btl_allgather' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allgather@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allgather_chain' mangled-name='btl_allgather_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allgather_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_alltoall' mangled-name='btl_alltoall' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_alltoall@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_alltoall_chain' mangled-name='btl_alltoall_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_alltoall_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce' mangled-name='btl_reduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce_chain' mangled-name='btl_reduce_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-4' name='root'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allreduce' mangled-name='btl_allreduce' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allreduce@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allreduce_chain' mangled-name='btl_allreduce_chain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allreduce_chain@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allgatherv' mangled-name='btl_allgatherv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allgatherv@@BTLOFI_1.1'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-55' name='sizes'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allgather_into' mangled-name='btl_allgather_into' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allgather_into@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-46' name='results'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_gather' mangled-name='btl_gather' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_gather@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_scatter' mangled-name='btl_scatter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_scatter@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_gatherv' mangled-name='btl_gatherv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_gatherv@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-46' name='results'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_scatterv' mangled-name='btl_scatterv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_scatterv@@BTLOFI_1.2'>
      <parameter type-id='type-id-46' name='sources'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce_scatter' mangled-name='btl_reduce_scatter' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce_scatter@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-55' name='counts'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_alltoallv' mangled-name='btl_alltoallv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_alltoallv@@BTLOFI_1.1'>
      <parameter type-id='type-id-46' name='sources'/>
      <parameter type-id='type-id-46' name='results'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_scan' mangled-name='btl_scan' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_scan@@BTLOFI_1.1'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-1' name='op'/>
      <parameter type-id='type-id-48' name='kind'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce_by' mangled-name='btl_reduce_by' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce_by@@BTLOFI_1.1'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-53' name='by'/>
      <parameter type-id='type-id-4' name='root'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allreduce_by' mangled-name='btl_allreduce_by' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allreduce_by@@BTLOFI_1.1'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-53' name='by'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_scan_by' mangled-name='btl_scan_by' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_scan_by@@BTLOFI_1.1'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-53' name='by'/>
      <parameter type-id='type-id-48' name='kind'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reduce_scatter_by' mangled-name='btl_reduce_scatter_by' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reduce_scatter_by@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-55' name='counts'/>
      <parameter type-id='type-id-53' name='by'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-56'>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-14'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/collective/split.c' language='LANG_C11'>
    <function-decl name='btl_team_split' mangled-name='btl_team_split' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_split@@BTLOFI_1.2'>
      <parameter type-id='type-id-4' name='color'/>
      <parameter type-id='type-id-4' name='key'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/calls.c' language='LANG_C11'>
    <qualified-type-def type-id='type-id-5' const='yes' id='type-id-57'/>
    <pointer-type-def type-id='type-id-57' size-in-bits='64' id='type-id-58'/>
    <function-decl name='btl_done' mangled-name='btl_done' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_done@@BTLOFI_1.0'>
      <parameter type-id='type-id-58' name='completion'/>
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
    <function-decl name='btl_push' mangled-name='btl_push' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_push@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_cancel' mangled-name='btl_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_cancel@@BTLOFI_1.1'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_expect' mangled-name='btl_expect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_expect@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='expecting'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_link_name' mangled-name='btl_link_name' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_link_name@@BTLOFI_1.0'>
      <return type-id='type-id-30'/>
    </function-decl>
    <function-decl name='btl_set_pack_delay' mangled-name='btl_set_pack_delay' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_pack_delay@@BTLOFI_1.1'>
      <parameter type-id='type-id-11' name='nanoseconds'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/context/flush.c' language='LANG_C11'>
    <function-decl name='btl_flush' mangled-name='btl_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_flush@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_flush_timed' mangled-name='btl_flush_timed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_flush_timed@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_flush_start' mangled-name='btl_flush_start' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_flush_start@@BTLOFI_1.2'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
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
  <abi-instr address-size='64' path='src/context/rails.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-28' size-in-bits='512' id='type-id-59'>
      <subrange length='64' type-id='type-id-18' id='type-id-60'/>
    </array-type-def>
    <enum-decl name='btl_rail_state' id='type-id-61'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_RAIL_UNPROVEN' value='0'/>
      <enumerator name='BTL_RAIL_ACTIVE' value='1'/>
      <enumerator name='BTL_RAIL_STANDBY' value='2'/>
      <enumerator name='BTL_RAIL_DOWN' value='3'/>
    </enum-decl>
    <class-decl name='btl_rail' size-in-bits='1728' is-struct='yes' visibility='default' id='type-id-62'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='nic' type-id='type-id-59' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='address' type-id='type-id-59' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='peer_address' type-id='type-id-59' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='bytes' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1664'>
        <var-decl name='state' type-id='type-id-61' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-62' size-in-bits='64' id='type-id-63'/>
    <function-decl name='btl_describe_rail' mangled-name='btl_describe_rail' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_describe_rail@@BTLOFI_1.1'>
      <parameter type-id='type-id-14' name='index'/>
      <parameter type-id='type-id-63' name='rail'/>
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
  </abi-instr>
  <abi-instr address-size='64' path='src/endpoint/calls.c' language='LANG_C11'>
    <class-decl name='btl_address' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-64'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='bytes' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-64' size-in-bits='64' id='type-id-65'/>
    <function-decl name='btl_endpoint_retain' mangled-name='btl_endpoint_retain' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_retain@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_release' mangled-name='btl_endpoint_release' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_release@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_abort' mangled-name='btl_endpoint_abort' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_abort@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_keep' mangled-name='btl_endpoint_keep' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_keep@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_proc' mangled-name='btl_endpoint_proc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_proc@@BTLOFI_1.0'>
      <return type-id='type-id-11'/>
    </function-decl>
    <function-decl name='btl_endpoint_address' mangled-name='btl_endpoint_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_address@@BTLOFI_1.2'>
      <parameter type-id='type-id-65' name='address'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_status' mangled-name='btl_endpoint_status' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_status@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_endpoint_data' mangled-name='btl_endpoint_data' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_endpoint_data@@BTLOFI_1.0'>
      <return type-id='type-id-47'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/failures.c' language='LANG_C11'>
    <pointer-type-def type-id='type-id-4' size-in-bits='64' id='type-id-66'/>
    <function-decl name='btl_job_lost' mangled-name='btl_job_lost' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_lost@@BTLOFI_1.1'>
      <parameter type-id='type-id-66' name='ranks'/>
      <parameter type-id='type-id-14' name='room'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_abort' mangled-name='btl_job_abort' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_abort@@BTLOFI_1.1'>
      <parameter type-id='type-id-4' name='code'/>
      <parameter type-id='type-id-30' name='reason'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/job.c' language='LANG_C11'>
    <class-decl name='btl_job_info' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-67'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='rank' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='ranks' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='local_ranks' type-id='type-id-68' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='local_count' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='launcher' type-id='type-id-30' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_job_options' size-in-bits='320' is-struct='yes' visibility='default' id='type-id-69'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='module' type-id='type-id-70' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='allgather' type-id='type-id-71' visibility='default'/>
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
    <class-decl name='btl_options' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-72'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='flags' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='proc' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='params' type-id='type-id-73' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_allgather_function' type-id='type-id-74' id='type-id-71'/>
    <pointer-type-def type-id='type-id-67' size-in-bits='64' id='type-id-75'/>
    <qualified-type-def type-id='type-id-69' const='yes' id='type-id-76'/>
    <pointer-type-def type-id='type-id-76' size-in-bits='64' id='type-id-77'/>
    <qualified-type-def type-id='type-id-72' const='yes' id='type-id-78'/>
    <pointer-type-def type-id='type-id-78' size-in-bits='64' id='type-id-70'/>
    <qualified-type-def type-id='type-id-30' const='yes' id='type-id-79'/>
    <pointer-type-def type-id='type-id-79' size-in-bits='64' id='type-id-73'/>
    <qualified-type-def type-id='type-id-4' const='yes' id='type-id-80'/>
    <pointer-type-def type-id='type-id-80' size-in-bits='64' id='type-id-68'/>
    <pointer-type-def type-id='type-id-81' size-in-bits='64' id='type-id-74'/>
    <function-decl name='btl_job_join' mangled-name='btl_job_join' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_join@@BTLOFI_1.0'>
      <parameter type-id='type-id-77' name='given'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_leave' mangled-name='btl_job_leave' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_leave@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_detach' mangled-name='btl_job_detach' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_detach@@BTLOFI_1.2'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_describe' mangled-name='btl_job_describe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_describe@@BTLOFI_1.0'>
      <parameter type-id='type-id-75' name='info'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_endpoint' mangled-name='btl_job_endpoint' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_endpoint@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-81'>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-14'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-4'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/messages.c' language='LANG_C11'>
    <pointer-type-def type-id='type-id-14' size-in-bits='64' id='type-id-82'/>
    <function-decl name='btl_job_send' mangled-name='btl_job_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-14' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_job_receive' mangled-name='btl_job_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_job_receive@@BTLOFI_1.0'>
      <parameter type-id='type-id-66' name='rank'/>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-82' name='size'/>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/shrink.c' language='LANG_C11'>
    <function-decl name='btl_team_shrink' mangled-name='btl_team_shrink' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_shrink@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/job/team.c' language='LANG_C11'>
    <function-decl name='btl_team_create' mangled-name='btl_team_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-68' name='ranks'/>
      <parameter type-id='type-id-14' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_create_keyed' mangled-name='btl_team_create_keyed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_create_keyed@@BTLOFI_1.2'>
      <parameter type-id='type-id-68' name='ranks'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-11' name='key'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/message/fragment.c' language='LANG_C11'>
    <class-decl name='btl_fragment' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-83'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='room' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-83' size-in-bits='64' id='type-id-84'/>
    <pointer-type-def type-id='type-id-84' size-in-bits='64' id='type-id-85'/>
    <function-decl name='btl_fragment_alloc' mangled-name='btl_fragment_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fragment_alloc@@BTLOFI_1.0'>
      <parameter type-id='type-id-85' name='lent'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_fragment_send' mangled-name='btl_fragment_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fragment_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-84' name='lent'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_fragment_free' mangled-name='btl_fragment_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fragment_free@@BTLOFI_1.0'>
      <parameter type-id='type-id-84' name='lent'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/message/payload.c' language='LANG_C11'>
    <function-decl name='btl_fetch' mangled-name='btl_fetch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_fetch@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/message/send.c' language='LANG_C11'>
    <class-decl name='btl_message' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-86'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='header' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='header_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='tag' type-id='type-id-8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='480'>
        <var-decl name='can_reply' type-id='type-id-8' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='type-id-86' const='yes' id='type-id-87'/>
    <pointer-type-def type-id='type-id-87' size-in-bits='64' id='type-id-88'/>
    <function-decl name='btl_send' mangled-name='btl_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_send@@BTLOFI_1.0'>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='flags'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_sendv' mangled-name='btl_sendv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_sendv@@BTLOFI_1.0'>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-7' name='header'/>
      <parameter type-id='type-id-14' name='header_size'/>
      <parameter type-id='type-id-46' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_send_any' mangled-name='btl_send_any' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_send_any@@BTLOFI_1.0'>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-7' name='header'/>
      <parameter type-id='type-id-14' name='header_size'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_reply' mangled-name='btl_reply' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_reply@@BTLOFI_1.0'>
      <parameter type-id='type-id-88' name='request'/>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-7' name='header'/>
      <parameter type-id='type-id-14' name='header_size'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='flags'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/calls.c' language='LANG_C11'>
    <enum-decl name='btl_context_kind' id='type-id-89'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_CONTEXT_SHARED' value='0'/>
      <enumerator name='BTL_CONTEXT_PRIVATE' value='1'/>
    </enum-decl>
    <class-decl name='btl_error' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-90'>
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
        <var-decl name='text' type-id='type-id-30' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_error_handler' type-id='type-id-91' id='type-id-92'/>
    <typedef-decl name='btl_handler' type-id='type-id-93' id='type-id-94'/>
    <typedef-decl name='btl_routine' type-id='type-id-95' id='type-id-96'/>
    <qualified-type-def type-id='type-id-64' const='yes' id='type-id-97'/>
    <pointer-type-def type-id='type-id-97' size-in-bits='64' id='type-id-98'/>
    <qualified-type-def type-id='type-id-90' const='yes' id='type-id-99'/>
    <pointer-type-def type-id='type-id-99' size-in-bits='64' id='type-id-100'/>
    <pointer-type-def type-id='type-id-101' size-in-bits='64' id='type-id-95'/>
    <pointer-type-def type-id='type-id-102' size-in-bits='64' id='type-id-91'/>
    <pointer-type-def type-id='type-id-103' size-in-bits='64' id='type-id-93'/>
    <function-decl name='btl_add_procs' mangled-name='btl_add_procs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_add_procs@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-98' name='addresses'/>
      <parameter type-id='type-id-66' name='results'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_delete_procs' mangled-name='btl_delete_procs' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_delete_procs@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-66' name='results'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_self' mangled-name='btl_self' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_self@@BTLOFI_1.0'>
      <return type-id='type-id-24'/>
    </function-decl>
    <function-decl name='btl_set_handler' mangled-name='btl_set_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_handler@@BTLOFI_1.0'>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-94' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_set_announce_handler' mangled-name='btl_set_announce_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_announce_handler@@BTLOFI_1.0'>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-94' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_set_error_handler' mangled-name='btl_set_error_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_error_handler@@BTLOFI_1.0'>
      <parameter type-id='type-id-92' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_register' mangled-name='btl_register' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_register@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='address'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='access'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_allocate' mangled-name='btl_allocate' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_allocate@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='access'/>
      <parameter type-id='type-id-47' name='address'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_context_current' mangled-name='btl_context_current' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_context_current@@BTLOFI_1.0'>
      <return type-id='type-id-24'/>
    </function-decl>
    <function-decl name='btl_tag_context' mangled-name='btl_tag_context' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_context@@BTLOFI_1.1'>
      <return type-id='type-id-24'/>
    </function-decl>
    <function-decl name='btl_tag_context_at' mangled-name='btl_tag_context_at' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_context_at@@BTLOFI_1.2'>
      <parameter type-id='type-id-16' name='index'/>
      <return type-id='type-id-24'/>
    </function-decl>
    <function-decl name='btl_context_create' mangled-name='btl_context_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_context_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-89' name='kind'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_set_routine' mangled-name='btl_set_routine' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_routine@@BTLOFI_1.2'>
      <parameter type-id='type-id-16' name='number'/>
      <parameter type-id='type-id-96' name='routine'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_module_progress' mangled-name='btl_module_progress' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_module_progress@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_module_flush' mangled-name='btl_module_flush' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_module_flush@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-101'>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-27'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-4'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-102'>
      <parameter type-id='type-id-100'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-103'>
      <parameter type-id='type-id-88'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/close.c' language='LANG_C11'>
    <function-decl name='btl_close' mangled-name='btl_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_close@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/connect.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-28' size-in-bits='4096' id='type-id-104'>
      <subrange length='512' type-id='type-id-18' id='type-id-105'/>
    </array-type-def>
    <class-decl name='btl_connection' size-in-bits='4480' is-struct='yes' visibility='default' id='type-id-106'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='key' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='answer_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='answer' type-id='type-id-104' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-106' size-in-bits='64' id='type-id-107'/>
    <function-decl name='btl_connect' mangled-name='btl_connect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_connect@@BTLOFI_1.1'>
      <parameter type-id='type-id-30' name='address'/>
      <parameter type-id='type-id-107' name='connection'/>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/disconnect.c' language='LANG_C11'>
    <function-decl name='btl_disconnect' mangled-name='btl_disconnect' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_disconnect@@BTLOFI_1.2'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/dump.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-28' size-in-bits='8' id='type-id-108'>
      <subrange length='1' type-id='type-id-18' id='type-id-109'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='type-id-28' size-in-bits='160' id='type-id-110'>
      <subrange length='20' type-id='type-id-18' id='type-id-111'/>
    </array-type-def>
    <type-decl name='double' size-in-bits='64' id='type-id-112'/>
    <enum-decl name='btl_pending_kind' id='type-id-113'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_PENDING_RECEIVE' value='0'/>
      <enumerator name='BTL_PENDING_ARRIVAL' value='1'/>
      <enumerator name='BTL_PENDING_MESSAGE' value='2'/>
      <enumerator name='BTL_PENDING_SEND' value='3'/>
      <enumerator name='BTL_PENDING_COLLECTIVE' value='4'/>
    </enum-decl>
    <type-decl name='long int' size-in-bits='64' id='type-id-114'/>
    <type-decl name='signed char' size-in-bits='8' id='type-id-115'/>
    <class-decl name='_IO_FILE' size-in-bits='1728' is-struct='yes' visibility='default' id='type-id-116'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='_flags' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='_IO_read_ptr' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='_IO_read_end' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='_IO_read_base' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='_IO_write_base' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='_IO_write_ptr' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='_IO_write_end' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='_IO_buf_base' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='_IO_buf_end' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='_IO_save_base' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='_IO_backup_base' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='_IO_save_end' type-id='type-id-117' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='_markers' type-id='type-id-118' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='832'>
        <var-decl name='_chain' type-id='type-id-119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='896'>
        <var-decl name='_fileno' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='928'>
        <var-decl name='_flags2' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='960'>
        <var-decl name='_old_offset' type-id='type-id-120' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1024'>
        <var-decl name='_cur_column' type-id='type-id-121' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1040'>
        <var-decl name='_vtable_offset' type-id='type-id-115' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1048'>
        <var-decl name='_shortbuf' type-id='type-id-108' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1088'>
        <var-decl name='_lock' type-id='type-id-122' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1152'>
        <var-decl name='_offset' type-id='type-id-123' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1216'>
        <var-decl name='_codecvt' type-id='type-id-124' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1280'>
        <var-decl name='_wide_data' type-id='type-id-125' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1344'>
        <var-decl name='_freeres_list' type-id='type-id-119' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1408'>
        <var-decl name='_freeres_buf' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1472'>
        <var-decl name='__pad5' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='_mode' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1568'>
        <var-decl name='_unused2' type-id='type-id-110' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_pending' size-in-bits='512' is-struct='yes' visibility='default' id='type-id-126'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='kind' type-id='type-id-113' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='tag' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='mask' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='name' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='rank' type-id='type-id-4' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='FILE' type-id='type-id-116' id='type-id-127'/>
    <typedef-decl name='_IO_lock_t' type-id='type-id-24' id='type-id-128'/>
    <typedef-decl name='__off64_t' type-id='type-id-114' id='type-id-123'/>
    <typedef-decl name='__off_t' type-id='type-id-114' id='type-id-120'/>
    <typedef-decl name='btl_pending_visitor' type-id='type-id-129' id='type-id-130'/>
    <typedef-decl name='btl_stall_handler' type-id='type-id-131' id='type-id-132'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='type-id-121'/>
    <pointer-type-def type-id='type-id-127' size-in-bits='64' id='type-id-133'/>
    <pointer-type-def type-id='type-id-116' size-in-bits='64' id='type-id-119'/>
    <pointer-type-def type-id='type-id-134' size-in-bits='64' id='type-id-124'/>
    <pointer-type-def type-id='type-id-128' size-in-bits='64' id='type-id-122'/>
    <pointer-type-def type-id='type-id-135' size-in-bits='64' id='type-id-118'/>
    <pointer-type-def type-id='type-id-136' size-in-bits='64' id='type-id-125'/>
    <pointer-type-def type-id='type-id-28' size-in-bits='64' id='type-id-117'/>
    <qualified-type-def type-id='type-id-126' const='yes' id='type-id-137'/>
    <pointer-type-def type-id='type-id-137' size-in-bits='64' id='type-id-138'/>
    <pointer-type-def type-id='type-id-139' size-in-bits='64' id='type-id-129'/>
    <pointer-type-def type-id='type-id-140' size-in-bits='64' id='type-id-131'/>
    <class-decl name='_IO_codecvt' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-134'/>
    <class-decl name='_IO_marker' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-135'/>
    <class-decl name='_IO_wide_data' is-struct='yes' visibility='default' is-declaration-only='yes' id='type-id-136'/>
    <function-decl name='btl_list_pending' mangled-name='btl_list_pending' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_list_pending@@BTLOFI_1.2'>
      <parameter type-id='type-id-130' name='visit'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_dump' mangled-name='btl_dump' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_dump@@BTLOFI_1.0'>
      <parameter type-id='type-id-133' name='stream'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_set_stall_handler' mangled-name='btl_set_stall_handler' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_set_stall_handler@@BTLOFI_1.2'>
      <parameter type-id='type-id-132' name='handler'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-139'>
      <parameter type-id='type-id-138'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
    <function-type size-in-bits='64' id='type-id-140'>
      <parameter type-id='type-id-112'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/endpoint_counters.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-141' size-in-bits='4608' id='type-id-142'>
      <subrange length='8' type-id='type-id-18' id='type-id-143'/>
    </array-type-def>
    <class-decl name='btl_endpoint_counters' size-in-bits='5312' is-struct='yes' visibility='default' id='type-id-144'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='packets_sent' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='bytes_sent' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='bytes_received' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='operations' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='packets_queued' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='packets_unconfirmed' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='round_trip' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='least_round_trip' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='reconnections' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='rail_count' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='rails' type-id='type-id-142' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_rail_counter' size-in-bits='576' is-struct='yes' visibility='default' id='type-id-141'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='nic' type-id='type-id-59' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='bytes' type-id='type-id-11' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-144' size-in-bits='64' id='type-id-145'/>
    <function-decl name='btl_get_endpoint_counters' mangled-name='btl_get_endpoint_counters' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_endpoint_counters@@BTLOFI_1.1'>
      <parameter type-id='type-id-145' name='counters'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/listen.c' language='LANG_C11'>
    <class-decl name='btl_client' size-in-bits='448' is-struct='yes' visibility='default' id='type-id-146'>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='host' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='answer' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='answer_size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_listen_options' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-147'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='key' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='handler' type-id='type-id-148' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='data' type-id='type-id-7' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_accept_handler' type-id='type-id-149' id='type-id-148'/>
    <pointer-type-def type-id='type-id-146' size-in-bits='64' id='type-id-150'/>
    <qualified-type-def type-id='type-id-147' const='yes' id='type-id-151'/>
    <pointer-type-def type-id='type-id-151' size-in-bits='64' id='type-id-152'/>
    <pointer-type-def type-id='type-id-153' size-in-bits='64' id='type-id-149'/>
    <function-decl name='btl_listen' mangled-name='btl_listen' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_listen@@BTLOFI_1.1'>
      <parameter type-id='type-id-30' name='address'/>
      <parameter type-id='type-id-152' name='given'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_listener_port' mangled-name='btl_listener_port' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_listener_port@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_listener_close' mangled-name='btl_listener_close' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_listener_close@@BTLOFI_1.1'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-153'>
      <parameter type-id='type-id-150'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-4'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/open.c' language='LANG_C11'>
    <class-decl name='btl_provider' size-in-bits='704' is-struct='yes' visibility='default' id='type-id-154'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='name' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='domain' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='fabric' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='refusal' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='chosen' type-id='type-id-4' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='features' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='384'>
        <var-decl name='addresses' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='speed' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='order' type-id='type-id-16' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='reason' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='version_major' type-id='type-id-8' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='672'>
        <var-decl name='version_minor' type-id='type-id-8' visibility='default'/>
      </data-member>
    </class-decl>
    <typedef-decl name='btl_provider_visitor' type-id='type-id-155' id='type-id-156'/>
    <qualified-type-def type-id='type-id-154' const='yes' id='type-id-157'/>
    <pointer-type-def type-id='type-id-157' size-in-bits='64' id='type-id-158'/>
    <pointer-type-def type-id='type-id-159' size-in-bits='64' id='type-id-155'/>
    <function-decl name='btl_open' mangled-name='btl_open' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_open@@BTLOFI_1.0'>
      <parameter type-id='type-id-70' name='given'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_list_providers' mangled-name='btl_list_providers' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_list_providers@@BTLOFI_1.0'>
      <parameter type-id='type-id-70' name='given'/>
      <parameter type-id='type-id-156' name='visit'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-159'>
      <parameter type-id='type-id-158'/>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/reach.c' language='LANG_C11'>
    <function-decl name='btl_open_fabric' mangled-name='btl_open_fabric' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_open_fabric@@BTLOFI_1.2'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get_address' mangled-name='btl_get_address' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_address@@BTLOFI_1.0'>
      <parameter type-id='type-id-65' name='address'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/module/report.c' language='LANG_C11'>
    <array-type-def dimensions='1' type-id='type-id-28' size-in-bits='2048' id='type-id-160'>
      <subrange length='256' type-id='type-id-18' id='type-id-161'/>
    </array-type-def>
    <class-decl name='btl_attributes' size-in-bits='832' is-struct='yes' visibility='default' id='type-id-162'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='proc' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='provider' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='domain' type-id='type-id-30' visibility='default'/>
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
        <var-decl name='max_eager' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='448'>
        <var-decl name='max_header' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='512'>
        <var-decl name='max_message' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='576'>
        <var-decl name='key_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='640'>
        <var-decl name='address_size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='704'>
        <var-decl name='receivers' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='768'>
        <var-decl name='contexts' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_counters' size-in-bits='1792' is-struct='yes' visibility='default' id='type-id-163'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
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
      <data-member access='public' layout-offset-in-bits='1536'>
        <var-decl name='reconnections' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1600'>
        <var-decl name='packets_resent' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1664'>
        <var-decl name='posted_receives' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='1728'>
        <var-decl name='unmatched_messages' type-id='type-id-11' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_param' size-in-bits='2368' is-struct='yes' visibility='default' id='type-id-164'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='name' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='accepts' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='preset' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='help' type-id='type-id-30' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='value' type-id='type-id-160' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-162' size-in-bits='64' id='type-id-165'/>
    <pointer-type-def type-id='type-id-163' size-in-bits='64' id='type-id-166'/>
    <pointer-type-def type-id='type-id-164' size-in-bits='64' id='type-id-167'/>
    <function-decl name='btl_get_attributes' mangled-name='btl_get_attributes' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_attributes@@BTLOFI_1.0'>
      <parameter type-id='type-id-165' name='attributes'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get_counters' mangled-name='btl_get_counters' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_counters@@BTLOFI_1.0'>
      <parameter type-id='type-id-166' name='counters'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_describe_param' mangled-name='btl_describe_param' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_describe_param@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='index'/>
      <parameter type-id='type-id-167' name='param'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_version' mangled-name='btl_version' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_version@@BTLOFI_1.1'>
      <return type-id='type-id-16'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/rcache/monitor.c' language='LANG_C11'>
    <function-decl name='btl_memory_released' mangled-name='btl_memory_released' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_memory_released@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='address'/>
      <parameter type-id='type-id-14' name='size'/>
      <return type-id='type-id-24'/>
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
    <class-decl name='btl_piece' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-168'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='local' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='address' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_stride' size-in-bits='256' is-struct='yes' visibility='default' id='type-id-169'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='block' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='count' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='local_stride' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='remote_stride' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <qualified-type-def type-id='type-id-168' const='yes' id='type-id-170'/>
    <pointer-type-def type-id='type-id-170' size-in-bits='64' id='type-id-171'/>
    <qualified-type-def type-id='type-id-169' const='yes' id='type-id-172'/>
    <pointer-type-def type-id='type-id-172' size-in-bits='64' id='type-id-173'/>
    <function-decl name='btl_put' mangled-name='btl_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get' mangled-name='btl_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_putv' mangled-name='btl_putv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_putv@@BTLOFI_1.0'>
      <parameter type-id='type-id-171' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_getv' mangled-name='btl_getv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_getv@@BTLOFI_1.0'>
      <parameter type-id='type-id-171' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_put_strided' mangled-name='btl_put_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_put_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-173' name='stride'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get_strided' mangled-name='btl_get_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-173' name='stride'/>
      <parameter type-id='type-id-11' name='address'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_put_notify' mangled-name='btl_put_notify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_put_notify@@BTLOFI_1.0'>
      <parameter type-id='type-id-171' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-11' name='value'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_get_notify' mangled-name='btl_get_notify' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_get_notify@@BTLOFI_1.1'>
      <parameter type-id='type-id-171' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-7' name='key'/>
      <parameter type-id='type-id-16' name='tag'/>
      <parameter type-id='type-id-11' name='value'/>
      <parameter type-id='type-id-16' name='flags'/>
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
    <function-decl name='btl_direct_latch' mangled-name='btl_direct_latch' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_direct_latch@@BTLOFI_1.2'>
      <parameter type-id='type-id-7' name='key'/>
      <return type-id='type-id-33'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/tag/receive_calls.c' language='LANG_C11'>
    <class-decl name='btl_packer' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-174'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='length' type-id='type-id-14' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='pack' type-id='type-id-175' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='unpack' type-id='type-id-175' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='btl_tag_info' size-in-bits='192' is-struct='yes' visibility='default' id='type-id-176'>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tag' type-id='type-id-11' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-174' size-in-bits='64' id='type-id-177'/>
    <pointer-type-def type-id='type-id-176' size-in-bits='64' id='type-id-178'/>
    <pointer-type-def type-id='type-id-179' size-in-bits='64' id='type-id-175'/>
    <function-decl name='btl_tag_receive' mangled-name='btl_tag_receive' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_receive@@BTLOFI_1.1'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-11' name='mask'/>
      <parameter type-id='type-id-7' name='buffer'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-178' name='info'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_receivev' mangled-name='btl_tag_receivev' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_receivev@@BTLOFI_1.1'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-11' name='mask'/>
      <parameter type-id='type-id-46' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-178' name='info'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_receive_packed' mangled-name='btl_tag_receive_packed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_receive_packed@@BTLOFI_1.2'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-11' name='mask'/>
      <parameter type-id='type-id-177' name='packer'/>
      <parameter type-id='type-id-178' name='info'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_receive_claimed' mangled-name='btl_tag_receive_claimed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_receive_claimed@@BTLOFI_1.1'>
      <parameter type-id='type-id-46' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_receive_claimed_packed' mangled-name='btl_tag_receive_claimed_packed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_receive_claimed_packed@@BTLOFI_1.2'>
      <parameter type-id='type-id-177' name='packer'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_probe' mangled-name='btl_tag_probe' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_probe@@BTLOFI_1.1'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-11' name='mask'/>
      <parameter type-id='type-id-178' name='info'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_cancel' mangled-name='btl_tag_cancel' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_cancel@@BTLOFI_1.1'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-179'>
      <parameter type-id='type-id-177'/>
      <parameter type-id='type-id-14'/>
      <parameter type-id='type-id-7'/>
      <parameter type-id='type-id-14'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/tag/send_calls.c' language='LANG_C11'>
    <function-decl name='btl_tag_send' mangled-name='btl_tag_send' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_send@@BTLOFI_1.1'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_sendv' mangled-name='btl_tag_sendv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_sendv@@BTLOFI_1.1'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-46' name='pieces'/>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_send_packed' mangled-name='btl_tag_send_packed' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_send_packed@@BTLOFI_1.2'>
      <parameter type-id='type-id-11' name='tag'/>
      <parameter type-id='type-id-177' name='packer'/>
      <parameter type-id='type-id-16' name='flags'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_tag_recall' mangled-name='btl_tag_recall' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_tag_recall@@BTLOFI_1.2'>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/team/listed.c' language='LANG_C11'>
    <function-decl name='btl_team_of_endpoints' mangled-name='btl_team_of_endpoints' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_of_endpoints@@BTLOFI_1.2'>
      <parameter type-id='type-id-14' name='count'/>
      <parameter type-id='type-id-11' name='id'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/team/team.c' language='LANG_C11'>
    <pointer-type-def type-id='type-id-180' size-in-bits='64' id='type-id-181'/>
    <function-decl name='btl_team_destroy' mangled-name='btl_team_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_set_progress' mangled-name='btl_team_set_progress' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_set_progress@@BTLOFI_1.2'>
      <parameter type-id='type-id-181' name='progress'/>
      <parameter type-id='type-id-7' name='data'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_rank' mangled-name='btl_team_rank' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_rank@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_size' mangled-name='btl_team_size' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_size@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_team_member' mangled-name='btl_team_member' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_team_member@@BTLOFI_1.1'>
      <parameter type-id='type-id-4' name='rank'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-180'>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-24'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/access.c' language='LANG_C11'>
    <function-decl name='btl_window_put' mangled-name='btl_window_put' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_get' mangled-name='btl_window_get' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_get@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_put_strided' mangled-name='btl_window_put_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-173' name='stride'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_get_strided' mangled-name='btl_window_get_strided' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_get_strided@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='target'/>
      <parameter type-id='type-id-173' name='stride'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_put_all' mangled-name='btl_window_put_all' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put_all@@BTLOFI_1.0'>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_put_signal' mangled-name='btl_window_put_signal' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_put_signal@@BTLOFI_1.0'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-7' name='source'/>
      <parameter type-id='type-id-14' name='size'/>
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
    <function-decl name='btl_window_atomic_read' mangled-name='btl_window_atomic_read' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_atomic_read@@BTLOFI_1.1'>
      <parameter type-id='type-id-4' name='rank'/>
      <parameter type-id='type-id-11' name='place'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-7' name='result'/>
      <parameter type-id='type-id-10' name='completion'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/objects.c' language='LANG_C11'>
    <function-decl name='btl_window_alloc' mangled-name='btl_window_alloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_alloc@@BTLOFI_1.0'>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-14' name='alignment'/>
      <parameter type-id='type-id-47' name='object'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_realloc' mangled-name='btl_window_realloc' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_realloc@@BTLOFI_1.1'>
      <parameter type-id='type-id-14' name='size'/>
      <parameter type-id='type-id-47' name='object'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_free' mangled-name='btl_window_free' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_free@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='object'/>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/sync.c' language='LANG_C11'>
    <enum-decl name='btl_condition' id='type-id-182'>
      <underlying-type type-id='type-id-2'/>
      <enumerator name='BTL_EQ' value='0'/>
      <enumerator name='BTL_NE' value='1'/>
      <enumerator name='BTL_LT' value='2'/>
      <enumerator name='BTL_LE' value='3'/>
      <enumerator name='BTL_GT' value='4'/>
      <enumerator name='BTL_GE' value='5'/>
    </enum-decl>
    <pointer-type-def type-id='type-id-183' size-in-bits='64' id='type-id-184'/>
    <function-decl name='btl_window_wait_for' mangled-name='btl_window_wait_for' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_wait_for@@BTLOFI_1.1'>
      <parameter type-id='type-id-184' name='holds'/>
      <parameter type-id='type-id-7' name='data'/>
      <parameter type-id='type-id-4' name='timeout_ms'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_wait_until' mangled-name='btl_window_wait_until' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_wait_until@@BTLOFI_1.0'>
      <parameter type-id='type-id-7' name='word'/>
      <parameter type-id='type-id-3' name='type'/>
      <parameter type-id='type-id-182' name='condition'/>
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
      <parameter type-id='type-id-14' name='size'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-type size-in-bits='64' id='type-id-183'>
      <parameter type-id='type-id-7'/>
      <return type-id='type-id-4'/>
    </function-type>
  </abi-instr>
  <abi-instr address-size='64' path='src/window/window.c' language='LANG_C11'>
    <class-decl name='btl_segment' size-in-bits='128' is-struct='yes' visibility='default' id='type-id-185'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='base' type-id='type-id-7' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='size' type-id='type-id-14' visibility='default'/>
      </data-member>
    </class-decl>
    <pointer-type-def type-id='type-id-185' size-in-bits='64' id='type-id-186'/>
    <function-decl name='btl_window_create' mangled-name='btl_window_create' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_create@@BTLOFI_1.0'>
      <parameter type-id='type-id-186' name='segments'/>
      <parameter type-id='type-id-14' name='count'/>
      <return type-id='type-id-4'/>
    </function-decl>
    <function-decl name='btl_window_destroy' mangled-name='btl_window_destroy' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='btl_window_destroy@@BTLOFI_1.0'>
      <return type-id='type-id-4'/>
    </function-decl>
  </abi-instr>
</abi-corpus>
