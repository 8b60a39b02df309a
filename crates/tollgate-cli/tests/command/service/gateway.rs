//! The LLM gateway of docs/guides/llm-gateway.md, with its policy as it is printed.

use serde_json::{Value, json};

use super::server::{Server, with};
use crate::guides::example;
use crate::sandbox::eventually;

fn call(guard: &str, tenant: &str) -> Value {
    json!({ "guard": guard, "inputs": { "tenant": tenant, "tokens": 1_000 } })
}

fn at_once(call: Value) -> Value {
    with(call, "wait_ms", 0)
}

#[test]
fn neither_a_flooding_tenant_nor_batch_work_delays_a_quiet_tenants_chat() {
    let policy = example("llm-gateway.md", "toml");
    let server = Server::start_with(&format!("store = 'memory:'\n{policy}"), &[], &[]);
    let mut waiters = Vec::new();
    let mut flood = |guard, tenant, admitted| {
        for _ in 0..admitted {
            server.post("admit", at_once(call(guard, tenant))).ok();
        }
        let one_more = server.post("admit", at_once(call(guard, tenant)));
        one_more.problem(429, "semaphore_full");
        waiters.extend((0..40).map(|_| server.begin("admit", call(guard, tenant))));
    };
    flood("batch", "a", 4);
    flood("batch", "b", 4);
    flood("batch", "c", 2);
    flood("chat", "loud", 6);
    eventually("the floods", || {
        server.metric("tollgate_http_waiting") == 160
    });

    for tenant in ["quiet", "quiet", "a", "c"] {
        server.post("admit", at_once(call("chat", tenant))).ok();
    }
    assert!(!waiters.iter().any(|waiter| waiter.has_answer()));
}
