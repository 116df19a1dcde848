//! Every row of the method table, from a script.

use fleet_client::link::{EncodedRequest, StreamData, TransferState, Watcher};
use protocol::MethodInfo;
use protocol::json::{Object, to_message};
use protocol::methods::{METHODS, Stream};
use serde_json::Value;

use super::rx;
use crate::daemon::keys::fill_in;
use crate::rig::{Backend, KEY, dead_port, driven, with_link};

run_on!(powerpc: every_method_ends_for_a_script_as_it_does_for_a_host);

/// Plausible, and such that the machine and the script carry on.
fn parameters(method: &MethodInfo, nobody: &str) -> Object {
    let mut parameters = Object::new();
    let is_for_drawers = method.name == "fs.list" || method.name.ends_with("_tree");
    fill_in(method.request, if is_for_drawers { "Work:" } else { "Work:file" }, &mut parameters);
    for (name, value) in [("job_id", 999.into()), ("endpoint", nobody.into()), ("addresses", vec![nobody].into())] {
        let value: Value = value;
        if method.request.iter().any(|field| field.name == name) {
            parameters.insert(name.into(), value);
        }
    }
    if method.name == "sys.cold_reboot" {
        parameters.insert("delay_ms".into(), 1.into());
    }
    parameters
}

fn words(keyword: &str, value: &Value) -> String {
    match value {
        Value::Array(items) => items.iter().map(|item| words(keyword, item)).collect(),
        Value::Bool(is_on) => format!(" {keyword}={}", u8::from(*is_on)),
        other => format!(" {keyword}={other}"),
    }
}

fn every_method_ends_for_a_script_as_it_does_for_a_host(backend: Backend) {
    let (_held, port) = dead_port();
    let nobody = format!("127.0.0.1:{port}");
    let ((_scripted, mut client), (twin, _)) = (driven(backend, ""), driven(backend, ""));
    let command = |method: &&MethodInfo| {
        let own: String = parameters(method, &nobody).iter().map(|(name, value)| words(name, value)).collect();
        let data = match method.traits.stream {
            Stream::None => "",
            Stream::ToDaemon(_) => " CONTENT x",
            Stream::FromDaemon(_) => " TOFILE RAM:out",
        };
        let name = method.name;
        format!("'FS.WRITE Work:file CONTENT full'\n'{name}{own}{data} CONFIRM STEM r.'\nCALL Tell '{name}'\n")
    };
    let tell = "EXIT\nTell: IF RC <= 5 THEN SAY ARG(1) 'done'; ELSE SAY ARG(1) MCPD.LASTCODE; RETURN";
    let by_script = rx(&mut client, &(METHODS.iter().map(command).collect::<String>() + tell));

    let mut by_host = Vec::new();
    with_link(&twin, &KEY, async |link| {
        for method in METHODS {
            twin.put("Work/file", "full");
            let (mut sink, mut source) = (Vec::new(), &b"x"[..]);
            let data = match method.traits.stream {
                Stream::None => StreamData::None,
                Stream::ToDaemon(_) => StreamData::From(&mut source),
                Stream::FromDaemon(_) => StreamData::Into(&mut sink),
            };
            let mut parameters = parameters(method, &nobody);
            if method.request.iter().any(|field| field.name == "confirm") {
                parameters.insert("confirm".into(), true.into());
            }
            let bytes = to_message(method.request, &parameters).unwrap();
            let request = EncodedRequest { method, bytes, confirmed: true };
            let outcome = link.call_encoded(request, data, &mut TransferState::default(), &Watcher::default()).await;
            by_host.push(format!("{} {}", method.name, outcome.map_or_else(|error| error.code.name(), |_| "done")));
        }
    });
    assert_eq!(by_script.lines().count(), METHODS.len(), "{by_script}");
    let differing: Vec<_> = by_script.lines().zip(&by_host).filter(|(script, host)| script != host).collect();
    assert!(differing.is_empty(), "{differing:?}");
    assert!(by_script.matches(" done").count() > METHODS.len() / 2, "{by_script}");
}
