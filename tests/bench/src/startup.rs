//! The time from starting a Lambda binary to its first request for an invocation.

use std::io::{BufRead, BufReader, ErrorKind};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const STARTS: usize = 21;

pub fn median_milliseconds(binary: &Path) -> f64 {
    let mut times: Vec<_> = (0..STARTS).map(|_| start(binary)).collect();
    times.sort();
    times[STARTS / 2].as_secs_f64() * 1000.0
}

fn start(binary: &Path) -> Duration {
    let runtime_api = TcpListener::bind("127.0.0.1:0").expect("a free port");
    runtime_api.set_nonblocking(true).expect("a socket");
    let address = runtime_api.local_addr().expect("an address").to_string();
    let mut command = Command::new(binary);
    command.env_clear().stdout(Stdio::null()).envs([
        ("AWS_LAMBDA_RUNTIME_API", address.as_str()),
        ("AWS_ENDPOINT_URL", &format!("http://{address}")),
        ("AWS_LAMBDA_FUNCTION_NAME", "stackmend"),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "256"),
        ("AWS_LAMBDA_FUNCTION_VERSION", "1"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("STACKMEND_NAME", stackmend_beds::NAME),
        ("STACKMEND_ACCOUNT", stackmend_sim::HUB_ACCOUNT),
        ("STACKMEND_PARTITION", "aws"),
        ("STACKMEND_RATE_SHARE", "50"),
        ("STACKMEND_SHARD_ABOVE", "600"),
        ("STACKMEND_CHAT", "false"),
    ]);
    let started = Instant::now();
    let mut function = command.spawn().unwrap_or_else(|error| panic!("{}: {error}", binary.display()));
    let connection = loop {
        match runtime_api.accept() {
            Ok((connection, _)) => break connection,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                std::thread::sleep(Duration::from_micros(100))
            }
            Err(error) => panic!("{error}"),
        }
        assert_eq!(function.try_wait().expect("a status"), None, "{} ended early", binary.display());
    };
    connection.set_nonblocking(false).expect("a socket");
    let mut request = String::new();
    BufReader::new(&connection).read_line(&mut request).expect("a request");
    let took = started.elapsed();
    function.kill().and_then(|()| function.wait()).expect("the function can be stopped");
    assert!(request.contains("/runtime/invocation/next"), "its first request was {request}");
    took
}
