//! Tests of the `mcpd-relay` command and its config file.

use std::fs;
use std::path::Path;
use std::process::Command;

/// Runs the command. Returns whether it succeeded, and its stdout followed by its stderr.
fn relay(config: &Path, arguments: &str) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mcpd-relay"));
    let output = command.arg("--config").arg(config).args(arguments.split(' ')).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

const VERSION_1: &str = "version = 1\nkey = \"A40W-BSSJ-CXY5-YKQ1-8930-A1XW-4PH0\"\nlisten = \"127.0.0.1\"\n\
    dial = [\"localhost\"]\ndiscovery_port = 4323\n[targets]\nx5000 = \"127.0.0.1\"\n[hosts]\n";
const START_OF_KEY: &str = "A40W-BSSJ-";

#[test]
fn a_file_of_version_1_keeps_its_certificate_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let text = format!("# Grüße\n{VERSION_1}").replace('\n', "\r\n");
    let path = folder.path().join("relay.toml");
    let latin1 = text.chars().map(|it| it as u8).collect();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{text}").into_bytes(), latin1, utf16] {
        fs::write(&path, saved).unwrap();
        let shown = "certificate 6e2187326d545abbd2779668453a58a7952b59caed2608799474ffa8c8a0de59\ntarget x5000 127.0.0.1:4322\n";
        assert_eq!(relay(&path, "show"), (true, shown.into()));
    }
}

#[test]
fn init_keeps_the_hosts_secret_out_of_the_file_and_never_overwrites() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("relay.toml");
    assert!(!relay(&path, "init x5000").0 && !relay(&path, "init a=one a=two").0 && !path.exists());
    let (succeeded, printed) = relay(&path, "init x5000=127.0.0.1 sam=localhost:99");
    assert!(
        succeeded && printed.contains("endpoint = \"ADDRESS:4324\"") && printed.contains("[targets.sam]"),
        "{printed}"
    );
    let written = fs::read_to_string(&path).unwrap();
    let key = printed.lines().find(|line| line.starts_with("key = "));
    assert!(!written.contains(key.unwrap()));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);

    assert!(relay(&path, "init other=127.0.0.1").1.contains("is there already"));
    assert!(relay(&path, "add-host first").1.contains("There is a host first already"));
    assert_eq!(fs::read_to_string(&path).unwrap(), written);
    assert!(relay(&path, "add-host laptop").0);
    assert_eq!(relay(&path, "show").1.matches("\nhost ").count(), 2);
}

#[test]
fn an_error_names_its_line_and_never_shows_the_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("relay.toml");
    assert!(relay(&path, "show").1.contains("`mcpd-relay init` writes it"));
    let padded = |more: usize| format!("[hosts]{}", "#".repeat((1 << 20) + more - VERSION_1.len()));
    fs::write(&path, VERSION_1.replace("[hosts]", &padded(0))).unwrap();
    assert!(relay(&path, "show").0);
    for (from, to, expected) in [
        ("version = 1", "version = 2", "line 1: this mcpd-relay reads only version 1"),
        ("\"\nlisten", "\nlisten", "line 2: "),
        ("version = 1", "version = '1'", "without quotes"),
        ("version = 1", "version =\u{a0}1", "no-break space"),
        ("dial", "dail", "line 4: there is no key `dail`"),
        ("4323", "70000", "line 5: this must be a port's number"),
        ("x5000 = \"127.0.0.1", "x5000 = \"a b", "line 7: an address is a host"),
        ("[hosts]\n", "[hosts]\npc = 'abc'", "line 9: a certificate is 64"),
        ("listen = \"127.0.0.1\"\ndial = [\"localhost\"]", "", "neither `listen` nor `dial`"),
        ("[hosts]", &padded(1), "is longer than"),
    ] {
        fs::write(&path, VERSION_1.replace(from, to)).unwrap();
        let (succeeded, output) = relay(&path, "show");
        assert!(!succeeded && output.contains(expected) && !output.contains(START_OF_KEY), "{output}");
    }
}
