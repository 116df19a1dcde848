//! The tool `tests_list_suites`, and finding a suite by name in the folder that the setting `amiga_qemu_tests` names.

use std::fs;
use std::path::{Path, PathBuf};

use fleet_client::config::HostSettings;
use fleet_client::tool::{HostTool, Scope, ToolContext};
use protocol::methods::Traits;
use protocol::{Error, ErrorCode, Result, record};

use super::file::Suite;

const MAX_LISTED: usize = 500;
/// The most suite names that an error's hint lists.
const MAX_SUGGESTED: usize = 30;

record! {
    /// The tool `tests_list_suites`.
    pub struct ListSuites {}

    /// A suite that can be read.
    pub struct ListedSuite {
        /// What tests_run_suite takes: the name of its file.
        suite: String,
        /// The `name` inside its file.
        name: String,
        /// The folder that its programs come from.
        project_dir: Option<String>,
        /// The machines that it is meant for. That is not enforced.
        supported_machines: Vec<String>,
        /// How many tests it has.
        test_count: u32,
        /// Unknown keys, which may be typos.
        warnings: Vec<String>,
    }

    /// A suite file that cannot be read.
    pub struct BrokenSuite {
        /// The name of its file.
        suite: String,
        /// What is wrong with it.
        problem: String,
    }

    /// The result of `tests_list_suites`.
    pub struct Suites {
        /// The suites that can be read.
        suites: Vec<ListedSuite>,
        /// The files that cannot be read.
        broken: Vec<BrokenSuite>,
        /// Whether there are more than these 500.
        truncated: bool,
    }
}

impl HostTool for ListSuites {
    type Reply = Suites;
    const TITLE: &str = "tests.list_suites";
    const DESCRIPTION: &str =
        "The test suites in config/projects of the folder that amiga_qemu_tests names, under [paths] in the config.";
    const TRAITS: Traits = Traits::READ;
    const SCOPE: Scope = Scope::Fleet;

    async fn run(self, call: ToolContext<'_>) -> Result<Suites> {
        let files = files(&call.fleet.settings)?;
        let mut all = Suites { truncated: files.len() > MAX_LISTED, ..Suites::default() };
        for file in files.iter().take(MAX_LISTED) {
            let suite = stem(file);
            match Suite::read(file) {
                Ok(Suite { name, project_dir, supported_machines, tests, warnings, .. }) => {
                    let test_count = tests.len() as u32;
                    all.suites.push(ListedSuite { suite, name, project_dir, supported_machines, test_count, warnings });
                }
                Err(error) => all.broken.push(BrokenSuite { suite, problem: error.to_string() }),
            }
        }
        Ok(all)
    }
}

pub fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
}

fn stem(file: &Path) -> String {
    file.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// The suite files in `config/projects`, sorted.
fn files(settings: &HostSettings) -> Result<Vec<PathBuf>> {
    let hint = "Under [paths] in the config, set amiga_qemu_tests to the folder that holds config/projects/NAME.json";
    let refuse = |code, message: String| Error::new(code, message).about("amiga_qemu_tests").hint(hint);
    let root = settings.amiga_qemu_tests.as_ref();
    let root = root.ok_or_else(|| refuse(ErrorCode::NOT_CAPABLE, "The config names no folder of suites".into()))?;
    let folder = root.join("config").join("projects");
    let entries = fs::read_dir(&folder)
        .map_err(|error| refuse(ErrorCode::NOT_FOUND, format!("Cannot list {}: {error}", folder.display())))?;
    // Editors and macOS leave hidden files, such as `._name.json`, next to real ones.
    let is_suite = |path: &PathBuf| is_json(path) && !stem(path).starts_with('.') && !path.is_dir();
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_suite).collect();
    files.sort();
    Ok(files)
}

/// Finds and reads a suite by its file's name, or failing that by the `name` inside the file.
pub fn find(settings: &HostSettings, name: &str) -> Result<Suite> {
    if name.contains(['/', '\\']) {
        return Err(Error::invalid("suite", format!("{name:?} is a path, and not the name of a suite"))
            .hint("tests_list_suites gives the names. In a shell, `amiga-fleet-mcp test FILE` runs any file"));
    }

    let files = files(settings)?;
    let lower = name.to_lowercase();
    // From the most exact to the loosest. The first that matches any file decides.
    let matchers: [&dyn Fn(&Path) -> bool; 4] = [
        &|file| stem(file) == name,
        &|file| file.file_name().is_some_and(|file_name| file_name == name),
        &|file| [lower.as_str(), lower.trim_end_matches(".json")].contains(&stem(file).to_lowercase().as_str()),
        &|file| Suite::read(file).is_ok_and(|suite| suite.name == name),
    ];
    for matches in matchers {
        match &files.iter().filter(|file| matches(file)).collect::<Vec<_>>()[..] {
            [] => {}
            [only] => return Suite::read(only),
            several => {
                let names: Vec<_> =
                    several.iter().map(|file| file.file_name().unwrap_or_default().to_string_lossy()).collect();
                return Err(Error::invalid("suite", format!("Several suites are called {name:?}"))
                    .hint(format!("Pass one of these: {}", names.join(", "))));
            }
        }
    }

    let hint = match files.len() {
        0 => "config/projects holds no JSON file".into(),
        1..=MAX_SUGGESTED => {
            format!("There are: {}", files.iter().map(|file| stem(file)).collect::<Vec<_>>().join(", "))
        }
        _ => "tests_list_suites lists them".into(),
    };
    Err(Error::new(ErrorCode::NOT_FOUND, format!("There is no suite {name:?}")).about(name).hint(hint))
}
