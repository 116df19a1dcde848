//! `MCPd CALL`.

use serde_json::json;

use crate::rig::{Amiga, Backend, Client, connected, noise};

run_on!(everything: the_shell_gives_commands, content_comes_from_and_goes_to_files, without_a_daemon_the_shell_is_told_so);
run_on!(everything: hints_and_help_are_in_the_shells_words, a_build_on_the_amiga_is_run_without_a_host);
run_on!(powerpc: paths_start_in_the_shells_drawer_and_a_lease_holds_there_too, redirected_data_stays_as_it_is, a_dos_script_gets_variables_and_can_break_a_command);

/// A running machine whose Shell has `MCPd`.
pub struct Machine {
    pub client: Client,
    pub amiga: Amiga,
}

impl Machine {
    pub fn new(backend: Backend) -> Self {
        let (amiga, client) = connected(backend);
        #[cfg(feature = "powerpc-tests")]
        amiga.put("System/C/MCPd", std::fs::read(crate::rig::built("amigaos/MCPd")).unwrap());
        Self { client, amiga }
    }

    fn call(&mut self, command: &str) -> (i64, String) {
        if let Some(other) = self.amiga.daemon.as_ref().unwrap().beside(&format!("CALL {command}")) {
            let (code, said) = other.finish();
            return (code.into(), said);
        }
        let ran = self.client.call("exec_cmd", json!({"command": format!("MCPd CALL {command}")}));
        (ran["exit_code"].as_i64().unwrap(), ran["output"].as_str().unwrap().into())
    }

    #[track_caller]
    pub fn gives(&mut self, command: &str, code: i64, text: &str) {
        let (returned, said) = self.call(command);
        assert!(returned == code && said.contains(text), "{command} returned {returned}:\n{said}");
    }
}

fn the_shell_gives_commands(backend: Backend) {
    let mut machine = Machine::new(backend);
    machine.gives(r#"fs.write "RAM:Café au lait" CONTENT "a*"b*Nc""#, 0, "size=5\n");
    assert_eq!(machine.client.read("RAM:Café au lait"), b"a\"b\nc");
    assert_eq!(machine.call(r#"FS.READ "RAM:Café au lait" FIELD content"#).1.trim_end(), "a\"b\nc");
    machine.gives("FS.LIST PATH=RAM:", 0, "\nname=\"Café au lait\" ");
    assert_eq!(machine.call(r#"FS.STAT "RAM:Café au lait" FIELD size"#), (0, "5\n".into()));
    machine.gives("EXEC.CMD Echo ARGS one ARGS \"t w o\" FIELD output", 0, "one t w o\n");
    machine.gives("EXEC.CMD NoSuchCommand", 5, "The command returned 10.");
    machine.gives("EXEC.CMD Wait ARGS 600 TIMEOUT_S 0 FIELD state", 0, "running");
    machine.gives("EXEC.CMD Wait ARGS 600 TIMEOUT_S 0.1", 5, "The time was up.");
    let job = machine.client.background("Wait 600");
    machine.gives(&format!("EXEC.STOP {job} WAIT_S 100"), 0, "stopped=1");
    machine.gives("EXEC.CMD Wait ARGS 600 TIME_LIMIT_S 0.1", 5, "stopped at its time limit");
    machine.gives("HELP HELP", 0, "FS.LIST ");
    machine.gives("FS.STAT RAM:none", 10, "RAM:none");
    machine.gives("FS.STAT", 10, "`path` is missing");
    machine.gives("FS.FORMAT", 20, "HELP lists them");
    machine.gives("SYS.COLD_REBOOT", 10, "Add the switch CONFIRM");
    machine.gives("INPUT.KEY KEYS a CONFIRM", 10, "--enable-input");
    machine.gives("FS.STAT ?", 0, "PATH/A,STEM/K,VAR/K,FIELD/K,PEER/K,RELATIVETO/K\n");
    machine.gives("", 0, "\nFS.LIST ");
}

fn a_build_on_the_amiga_is_run_without_a_host(backend: Backend) {
    let mut machine = Machine::new(backend);
    let bits = |machine: &mut Machine, path: &str| machine.client.call("fs_stat", json!({"path": path}))["bits"].take();
    machine.client.write("RAM:check", b"Echo checked\n");
    machine.client.call("fs_protect", json!({"path": "RAM:check", "bits": 0b1010}));
    machine.gives("DEV.RUN PROGRAM RAM:check TIME_LIMIT_S 0", 10, "more than 0");
    assert_eq!(bits(&mut machine, "RAM:check"), 0b1010);
    machine.gives("DEV.RUN PROGRAM check RELATIVETO RAM: FIELD output", 0, "checked\n");
    machine.gives("", 0, "\nDEV.RUN ");
    machine.gives("DEV.RUN PROGRAM check CWD RAM: FLUSH absent.library FIELD output", 0, "checked\n");
    assert_eq!(bits(&mut machine, "RAM:check"), 64);
    machine.gives(r#"DEV.RUN "Quit 7""#, 5, "The command returned 7.");
    machine.gives(r#"DEV.RUN "Wait 600" TIME_LIMIT_S 0.1"#, 5, "stopped at its time limit");
    machine.gives("DEV.RUN PROGRAM RAM:check FLUSH version.library", 10, "Nothing was run");
    machine.gives("DEV.RUN PROGRAM RAM:", 10, "is a drawer");
    machine.gives("DEV.RUN", 10, "Give `program` or `command`");

    // With the script bit, the shell would read a 68k executable as commands.
    machine.client.write("RAM:old", b"\0\0\x03\xf3");
    machine.client.call("fs_protect", json!({"path": "RAM:old", "bits": 64}));
    machine.call("DEV.RUN PROGRAM RAM:old");
    assert_eq!(bits(&mut machine, "RAM:old"), 0);
}

fn content_comes_from_and_goes_to_files(backend: Backend) {
    let mut machine = Machine::new(backend);
    let content = noise(1, 2 << 16);
    machine.client.write("RAM:a", &content);
    machine.gives("FS.WRITE RAM:b FROMFILE RAM:a", 0, "size=131072");
    machine.gives("FS.WRITE RAM:b FROMFILE RAM:b", 0, "size=131072");
    machine.gives("FS.READ RAM:b TOFILE Work:c", 0, "size=131072");
    machine.gives("FS.READ RAM:b", 10, "TOFILE");
    machine.gives("FS.READ RAM:none TOFILE Work:c", 10, "RAM:none");
    assert!(machine.client.read("Work:c") == content);
    assert!(!machine.client.names("Work:").iter().any(|name| name.starts_with(".mcpd")));
    machine.gives("FS.WRITE RAM:b", 10, "either CONTENT or FROMFILE");
    machine.gives("FS.WRITE RAM:b FROMFILE SYS:System/MCPd/Config/Keys", 10, "the daemon's own");
    machine.gives("FS.READ RAM:b TOFILE SYS:System/MCPd/ENABLE-INPUT", 10, "the daemon's own");
}

fn without_a_daemon_the_shell_is_told_so(backend: Backend) {
    let (code, said) = Amiga::new(backend).mcpd("call SYS.UPTIME");
    assert!(code == 20 && said.contains("MCPd is not running"), "{said}");
}

#[cfg(feature = "powerpc-tests")]
fn a_dos_script_gets_variables_and_can_break_a_command(backend: Backend) {
    let mut machine = Machine::new(backend);
    machine.amiga.put("Work/d/one", "12345");
    let script = "MCPd CALL FS.LIST Work:d STEM f\nMCPd CALL FS.STAT Work:d/one FIELD size VAR n\n\
                  Echo ${f.0} ${f.1.name} $n `MCPd CALL FS.LIST Work:d FIELD 1.type`\n";
    machine.client.write("RAM:script", script);
    assert_eq!(machine.client.shell("Execute RAM:script"), "1 one 5 file\n");

    let job = machine.client.background("MCPd CALL EXEC.CMD \"Wait 9 MIN\" TIMEOUT_S 600");
    let states = |client: &mut Client| {
        let jobs = client.call("exec_list", json!({}));
        jobs["jobs"].as_array().unwrap().iter().filter(|job| job["state"] == "running").count()
    };
    crate::rig::eventually("the command has started its own job", || states(&mut machine.client) == 2);
    machine.client.call("exec_kill", json!({"job_id": job}));
    crate::rig::eventually("both have ended", || states(&mut machine.client) == 0);
}

#[cfg(feature = "powerpc-tests")]
fn redirected_data_stays_as_it_is(backend: Backend) {
    let (mut machine, content) = (Machine::new(backend), noise(3, 1000));
    machine.client.write("RAM:data", &content);
    machine.client.shell("MCPd >RAM:copy CALL FS.READ RAM:data");
    assert_eq!(machine.client.read("RAM:copy"), content);
}

fn hints_and_help_are_in_the_shells_words(backend: Backend) {
    let mut machine = Machine::new(backend);
    machine.amiga.put("Work/full/file", "");
    machine.gives("FS.STAT RAM:absent", 10, "Check the path with FS.LIST.");
    machine.gives("FS.DELETE Work:full", 10, "Pass RECURSIVE to delete");
    machine.gives("EXEC.CMD ls FIELD hint", 5, "or FS.LIST");
    machine.gives("FS.WRITE Work:a/log TEXT one PARENTS", 0, "undoable=1");
    machine.gives("FS.WRITE Work:a/log TEXT two APPEND", 0, "size=6");
    machine.gives("FS.UNDO Work:a/log", 0, "ARexx or a Shell on the Amiga");
    assert_eq!(machine.client.read("Work:a/log"), b"one");
    for (command, row) in [("HELP", "\nFS.LIST               Lists a drawer"), ("HELP FS.UNDO", "\nCHANGE_ID/K/N   ")] {
        let (_, help) = machine.call(command);
        assert!(help.contains(row) && !help.contains("fs_") && help.lines().all(|line| line.len() <= 76), "{help}");
    }
}

#[cfg(feature = "powerpc-tests")]
fn paths_start_in_the_shells_drawer_and_a_lease_holds_there_too(backend: Backend) {
    let Machine { mut client, amiga } = Machine::new(backend);
    amiga.put("Work/my drawer/deep/file", "text");
    client.call("lease_acquire", json!({"reason": "a script of mine"}));
    client.shell("CD \"Work:my drawer/deep\"\nMCPd CALL FS.COPY file /copy\nMCPd CALL FS.READ file TOFILE :read");
    assert_eq!([client.read("Work:my drawer/copy"), client.read("Work:read")], [b"text"; 2]);
    // A read of a handler is checked against the lease only once its path is known.
    client.write("PIPE:data", "piped");
    assert_eq!(client.shell("MCPd CALL FS.READ PIPE:data FIELD content").trim_end(), "piped");

    // This command comes when the holder's job has ended.
    amiga.put("Work/later", "Wait 1\nMCPd CALL FS.DELETE Work:read >RAM:said *>RAM:complaint\n");
    let mut other = amiga.client();
    client.shell("Run >NIL: Execute Work:later");
    crate::rig::eventually("the command was refused", || {
        let complaint = other.attempt("fs_read_text", json!({"path": "RAM:complaint"}));
        complaint.is_ok_and(|read| read["text"].as_str().unwrap().contains("LEASE.ACQUIRE and CONFIRM"))
    });
    assert!(amiga.disk("Work/read").exists());
}
