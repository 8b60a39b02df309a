use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use tollgate_testkit::{PgBouncer, Postgres, Redis, RedisCluster, RedisSentinel, Reply};

#[test]
fn redis_restarts_on_its_port_with_only_what_it_saved() {
    let mut forgetful = Redis::start_with(&["--requirepass", "secret"]);
    let mut durable = Redis::start_with(&["--appendonly", "yes", "--appendfsync", "always"]);
    for redis in [&mut forgetful, &mut durable] {
        assert_eq!(redis.command(&["INCR", "runs"]).integer(), 1);
        redis.kill();
        assert!(TcpStream::connect(redis.address()).is_err());
        redis.restart();
    }
    assert_eq!(forgetful.command(&["GET", "runs"]), Reply::Nil);
    assert_eq!(durable.command(&["GET", "runs"]).text(), "1");
}

#[test]
fn a_suspended_redis_answers_once_resumed() {
    let redis = Redis::start();
    let mut client = TcpStream::connect(redis.address()).unwrap();
    let mut reply = [0; 7];
    redis.suspend();
    client.write_all(b"PING\r\n").unwrap();
    let briefly = Duration::from_millis(100);
    client.set_read_timeout(Some(briefly)).unwrap();
    assert!(client.read(&mut reply).is_err());

    redis.resume();
    client.set_read_timeout(None).unwrap();
    client.read_exact(&mut reply).unwrap();
    assert_eq!(&reply, b"+PONG\r\n");
}

#[test]
#[should_panic(expected = "no-such-setting")]
fn a_server_that_cannot_start_shows_its_log() {
    Redis::start_with(&["--no-such-setting", "1"]);
}

#[test]
fn sentinels_promote_the_replica() {
    let mut group = RedisSentinel::start();
    let killed = group.fail_over().address();
    assert_ne!(group.primary().address(), killed);
    assert_eq!(group.primary().command(&["INCR", "runs"]).integer(), 1);
}

#[test]
fn one_cluster_node_serves_a_key_and_the_others_redirect() {
    let cluster = RedisCluster::start();
    let nodes = cluster.nodes.iter();
    let replies: Vec<_> = nodes.map(|node| node.command(&["INCR", "runs"])).collect();
    let moved = |reply: &&Reply| matches!(reply, Reply::Error(text) if text.starts_with("MOVED"));
    assert!(replies.contains(&Reply::Integer(1)), "{replies:?}");
    assert_eq!(replies.iter().filter(moved).count(), 2, "{replies:?}");
}

#[test]
fn postgres_recovers_from_a_crash_and_answers_through_pgbouncer() {
    let mut postgres = Postgres::start();
    postgres.sql("CREATE TABLE kept AS SELECT 1 AS n; CREATE UNLOGGED TABLE lost AS SELECT 1 AS n");
    postgres.kill();
    assert!(TcpStream::connect(postgres.address()).is_err());
    postgres.restart();
    // Only crash recovery empties an unlogged table.
    assert_eq!(postgres.sql("SELECT count(*) FROM lost"), "0");

    let pool = PgBouncer::start(&postgres);
    assert_eq!(pool.sql("SELECT n FROM kept"), "1");
}
