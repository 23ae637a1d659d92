use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use stackmend_sim::{Server, templates};

use crate::*;

fn post(server: &Server, route: &str, body: Value) -> Value {
    let mut stream = TcpStream::connect(server.url().trim_start_matches("http://")).unwrap();
    let body = body.to_string();
    write!(stream, "POST /_sim/{route} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    let mut response = String::new();
    stream.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn the_control_routes_act_on_the_shared_simulation_and_survive_bad_requests() {
    let sim = Arc::new(Mutex::new(org(templates::WORKER).sim));
    let server = Server::start(sim.clone()).unwrap();
    let resource = |logical_id| json!({"stack_set": SET, "account": ACCOUNTS[0], "region": REGION, "logical_id": logical_id});
    assert!(post(&server, "janitor-delete", resource("Typo"))["error"].as_str().unwrap().contains("Typo"));
    assert!(post(&server, "switches", json!({"typo": true}))["error"].as_str().unwrap().contains("typo"));
    post(&server, "janitor-delete", resource("Queue"));
    post(&server, "settings", json!({"operation_duration": "2s"}));
    assert_eq!(post(&server, "take-events", json!({}))[0]["detail"]["eventName"], "DeleteQueue");
    let sim = sim.lock().unwrap();
    assert!(sim.resource(FIRST, "Queue").is_none());
    assert_eq!(sim.settings.operation_duration.as_secs(), 2);
}
