//! One suite for every engine, on real queues.

mod apalis;
mod fleet;
mod latest;
mod rig;
mod sidekiq;
mod suite;

macro_rules! tests {
    ($engine:ident, $module:ident: $($test:ident),* $(,)?) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        async fn $test() {
            crate::$module::$test(tollgate_jobkit::Engine::$engine).await;
        }
    )*};
}

macro_rules! suite {
    ($engine:ident) => {
        tests! { $engine, suite:
            jobs_that_arrive_in_reverse_run_in_order_with_a_retry_keeping_its_turn,
            a_failed_push_cancels_its_ticket,
            a_snooze_spends_no_attempt_and_forgets_none,
            a_job_that_is_out_of_snoozes_goes_to_the_dead_set,
            a_suspended_job_outlasts_its_snoozes_and_runs_under_its_id,
            a_job_survives_a_queue_that_cannot_take_its_snooze,
            a_skip_is_acknowledged_with_its_reason,
            the_last_error_fails_the_chain,
            bad_jobs_go_to_the_dead_set_once_with_the_cause,
            a_paused_job_keeps_its_turn_until_another_worker_resumes_it,
            a_throttled_backlog_does_not_hold_up_another_tenant,
        }
        tests! { $engine, latest:
            of_a_burst_only_the_last_runs_after_its_debounce,
            a_newer_job_stops_the_running_one_which_is_acknowledged,
        }
    };
}

macro_rules! fleet {
    ($engine:ident) => {
        tests! { $engine, fleet:
            processes_apply_a_ledger_in_order_through_errors_and_duplicates,
            killed_workers_leave_nothing_out_of_order_and_no_loss_unreported,
        }
    };
}

mod on_apalis_redis {
    suite!(ApalisRedis);
    fleet!(ApalisRedis);
}

mod on_apalis_sqlite {
    suite!(ApalisSqlite);
}

mod on_sidekiq {
    suite!(Sidekiq);
    fleet!(Sidekiq);
}
