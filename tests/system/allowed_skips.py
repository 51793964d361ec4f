"""The only skips that CI accepts: each reason, in full, with its files, classes or tests.

A missing program, package or feature of the machine never belongs here: CI is to provide it.
"""
# flake8: noqa: E501

ALWAYS = {
    "it has no sync": [
        "tests/system/remote/test_backends.py::TestCommand::test_sync_follows_changes_and_leaves_secrets",
    ],
}

# Each of these runs in the build that has no sanitizers.
SANITIZED = {
    "makes its own build, which has no sanitizers": [
        "tests/system/project/test_build_versions.py",
        "tests/system/project/test_packaging.py",
    ],
    "the bundle is not made of sanitized programs": [
        "tests/system/remote/test_backends.py::TestSsh",
        "tests/system/remote/test_backends.py::TestPodman",
        "tests/system/remote/test_backends.py::TestApptainer",
        "tests/system/remote/test_backends.py::TestSlurm",
        "tests/system/remote/test_backends_cloud.py",
        "tests/system/remote/test_backends_docker.py",
    ],
    "the tests without a browser send the same kinds of message": [
        "tests/system/jupyter/test_jupyter_lab.py",
    ],
    "AddressSanitizer's shadow memory and quarantine would be measured": [
        "tests/system/sessions/test_bulk_json.py::test_a_display_of_many_records",
        "tests/system/sessions/test_bulk_json.py::test_a_host_call_with_many_records_each_way",
        "tests/system/sessions/test_kept_output.py::test_sessions_share_one_bound_and_the_file_goes_with_them",
        "tests/system/sessions/test_kept_output.py::test_forks_share_the_history_and_add_to_it_separately",
        "tests/system/copies/test_background.py::test_it_counts_toward_the_sessions_memory",
        "tests/system/copies/test_background.py::test_a_child_that_has_yet_to_exec_does_not_count_the_kernels_memory_again",
        "tests/system/copies/test_background.py::test_a_cell_that_grows_a_little_does_not_pay_for_a_run_that_grows_a_lot",
        "tests/system/copies/test_background.py::test_the_kernel_does_not_pay_for_a_run_that_is_too_large_when_first_seen",
        "tests/system/copies/test_background.py::test_a_run_that_grows_a_little_does_not_pay_for_a_cell_that_grows_a_lot",
        "tests/system/copies/test_background.py::test_a_cell_and_a_run_that_both_grow_cannot_each_leave_it_to_the_other",
        "tests/system/sessions/test_caps.py::test_runaway_output_takes_constant_memory",
        "tests/system/sessions/test_caps.py::test_an_oversized_request_is_not_held",
        "tests/system/copies/test_survivors.py::test_a_survivor_counts_toward_memory_and_outlives_the_cell_that_passes_it",
        "tests/system/copies/test_survivors.py::test_a_process_that_breaks_a_limit_does_not_survive",
        "tests/system/remote/test_durable.py::test_a_result_of_very_many_values_passes_through_the_relay",
        "tests/system/daemon/test_limits.py::test_a_client_that_only_sends_is_made_to_wait",
        "tests/system/copies/test_protect.py::test_running_out_of_memory_costs_one_cell",
        "tests/system/copies/test_protect.py::test_making_a_copy_is_not_mistaken_for_using_more_memory",
        "tests/system/daemon/test_transient_failures.py::test_the_memory_of_a_busy_spell_is_given_back",
        "tests/system/copies/test_snapshots.py::test_snapshots_count_toward_memory_but_shared_pages_only_once",
        "tests/system/copies/test_snapshots.py::test_pages_that_are_changed_in_place_count_twice",
        "tests/system/store/test_store_files.py::test_large_and_sparse_files_need_little_memory",
        "tests/system/sessions/test_streaming.py::test_a_reader_who_stays_behind_costs_little_more_than_its_backlog",
        "tests/system/sessions/test_streaming.py::test_cells_wait_for_a_reader_who_is_far_behind",
        "tests/system/sandbox/test_environments.py::test_start_up_code_is_held_to_the_memory_limit",
        "tests/system/sandbox/test_spawn_sandbox.py::TestLimits::test_the_process_that_grows_is_killed_and_not_the_kernel",
        "tests/system/clients/test_cli_input.py::test_endless_input_waits_for_a_cell_that_has_stopped_reading",
        "tests/system/copies/test_undo_memory.py::TestBudget",
        "tests/system/copies/test_undo_memory.py::TestMemoryLimit",
        "tests/system/copies/test_precopy.py::test_the_budget_counts_a_cell_whose_precopy_was_not_used",
        "tests/system/copies/test_precopy.py::test_the_budget_does_not_count_what_only_an_unused_precopy_had",
        "tests/system/copies/test_precopy.py::test_a_cell_after_a_precopy_takes_few_page_faults",
        "tests/system/jupyter/test_jupyter_widgets.py::test_a_flood_is_bounded_when_a_front_end_stops_reading",
    ],
}
