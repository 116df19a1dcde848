//! Reads and validates a suite's JSON file.

use std::collections::HashSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jsonc_parser::{CollectOptions, ParseOptions, ast};
use protocol::text_file::TextFile;
use protocol::wire::Millis;
use protocol::{Error, ErrorCode, Result};
use serde_json::{Map, Value};

const MAX_FILE_BYTES: u64 = 1 << 20;
/// The most tests in a suite, and the most uploads.
const MAX_ITEMS: usize = 1000;
const MAX_WARNINGS: usize = 20;
const DEFAULT_TIMEOUT_S: f64 = 30.0;
const MAX_TIMEOUT_S: f64 = 86_400.0;
const BACKSLASH_HINT: &str = "In JSON a path has / or \\\\ between its folders";

const SUITE_KEYS: [&str; 5] = ["name", "project_dir", "supported_machines", "upload_binaries", "tests"];
const UPLOAD_KEYS: [&str; 2] = ["src", "guest_dst"];
const TEST_KEYS: [&str; 6] = ["name", "command", "timeout", "pass_markers", "parse_passfail", "exit_code"];
/// The keys of a test that decide whether it passes.
const CONDITION_KEYS: [&str; 3] = ["pass_markers", "parse_passfail", "exit_code"];
/// Keys that are treated as comments, and so ignored without a warning.
const COMMENT_KEYS: [&str; 10] =
    ["description", "remark", "remarks", "comment", "comments", "note", "notes", "id", "tags", "category"];

/// A test suite, as read from its file.
pub struct Suite {
    pub name: String,
    /// The folder that uploads come from, exactly as the file spells it.
    pub project_dir: Option<String>,
    pub supported_machines: Vec<String>,
    pub uploads: Vec<SuiteUpload>,
    pub tests: Vec<SuiteTest>,
    /// A message for each unknown key in the file.
    pub warnings: Vec<String>,
}

/// A file that is sent to the Amiga before the tests run.
pub struct SuiteUpload {
    pub source: PathBuf,
    pub destination: String,
}

/// One test: a command, and the conditions for it to pass.
pub struct SuiteTest {
    pub name: String,
    pub command: String,
    pub timeout: Millis,
    /// Texts that the output must all contain.
    pub pass_markers: Vec<String>,
    /// Whether to judge the PASS and FAIL lines in the output.
    pub parse_passfail: bool,
    /// The return codes that pass. If the list is empty, those from 0 to 9 do.
    pub exit_codes: Vec<i32>,
    /// A message about the test's first unknown key. That may be a misspelt condition, so such a test is not run.
    pub unknown_key: Option<String>,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Self> {
        let error = |code, message: String| Error::new(code, message).about(path.display().to_string());
        let bytes = read_bounded(path).map_err(|cause| {
            let code = if cause.kind() == io::ErrorKind::NotFound { ErrorCode::NOT_FOUND } else { ErrorCode::FAILED };
            error(code, format!("Cannot read the suite {}: {cause}", path.display()))
        })?;
        Self::parse(path, &TextFile::decode(&bytes).text)
            .map_err(|problem| error(ErrorCode::FAILED, format!("{}: {problem}", path.display())))
    }

    /// Parses the text of the file at `path`, which gives the default name and the base of relative paths.
    fn parse(path: &Path, text: &str) -> Result<Self, String> {
        // JSON5's escapes are off, since they would silently remove the backslashes from a Windows path.
        let options = ParseOptions {
            allow_missing_commas: false,
            allow_extended_string_escapes: false,
            ..ParseOptions::default()
        };
        let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| {
            let advice =
                if error.to_string().contains("escape") { format!(". {BACKSLASH_HINT}") } else { String::new() };
            format!("this is not valid JSON: {error}{advice}")
        })?;
        if let Some(key) = parsed.value.as_ref().and_then(repeated_key) {
            return Err(format!("an object has the key {key} twice, and only one of them could count"));
        }

        let root = parsed.value.map(Value::from).unwrap_or_default();
        let root = JsonFields::of(&root, String::new())?;
        let (uploads, tests) = (root.objects("upload_binaries")?, root.objects("tests")?);
        let mut unknown_keys = check_top_keys(&root)?;
        unknown_keys.extend(uploads.iter().flat_map(|upload| upload.unknown_keys(&UPLOAD_KEYS)));
        unknown_keys.extend(tests.iter().flat_map(|test| test.unknown_keys(&TEST_KEYS)));
        let warnings = unknown_keys.iter().take(MAX_WARNINGS).map(ToString::to_string).collect();

        let project_dir = root.path("project_dir")?;
        let project = match &project_dir {
            Some(folder) => resolve(&base_of(path), folder),
            None => base_of(path),
        };
        let upload = |fields: &JsonFields<'_>| {
            let source = fields.path("src")?.ok_or_else(|| fields.missing("src"))?;
            let destination = fields.text("guest_dst")?.ok_or_else(|| fields.missing("guest_dst"))?;
            Ok(SuiteUpload { source: resolve(&project, &source), destination })
        };
        Ok(Self {
            name: root.text("name")?.unwrap_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy().into()),
            supported_machines: root.texts("supported_machines")?,
            uploads: uploads.iter().map(upload).collect::<Result<_, String>>()?,
            tests: tests.iter().map(SuiteTest::read).collect::<Result<_, _>>()?,
            project_dir,
            warnings,
        })
    }
}

impl SuiteTest {
    fn read(fields: &JsonFields<'_>) -> Result<Self, String> {
        let command = fields.text("command")?.ok_or_else(|| fields.missing("command"))?;
        let seconds = |value: &Value| {
            let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
            seconds.filter(|seconds| *seconds > 0.0 && *seconds <= MAX_TIMEOUT_S)
        };
        let timeout = fields.get("timeout", &format!("seconds, above 0 and at most {MAX_TIMEOUT_S}"), seconds)?;
        Ok(Self {
            name: fields.text("name")?.unwrap_or_else(|| command.clone()),
            command,
            timeout: Millis((timeout.unwrap_or(DEFAULT_TIMEOUT_S) * 1000.0).ceil() as u64),
            pass_markers: fields.texts("pass_markers")?,
            parse_passfail: fields.get("parse_passfail", "true or false", Value::as_bool)?.unwrap_or(false),
            exit_codes: fields.get("exit_code", "a whole number, or a list of them", exit_codes)?.unwrap_or_default(),
            unknown_key: fields.unknown_keys(&TEST_KEYS).first().map(ToString::to_string),
        })
    }
}

/// Parses one return code or a list of them. Each may be a number or a string of digits.
fn exit_codes(value: &Value) -> Option<Vec<i32>> {
    let code = |value: &Value| match value {
        Value::String(digits) => digits.trim().parse().ok(),
        number => number.as_f64().filter(|code| f64::from(*code as i32) == *code).map(|code| code as i32),
    };
    match value {
        Value::Array(codes) if codes.is_empty() => None,
        Value::Array(codes) => codes.iter().map(code).collect(),
        only => Some(vec![code(only)?]),
    }
}

/// Reads a regular file that is within the size limit.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    // Checked before opening, since opening a pipe would wait for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is a folder or a device, not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is longer than {MAX_FILE_BYTES} bytes")));
    }
    Ok(bytes)
}

/// The base of a suite's relative paths: the folder above `config/projects` if the file is there, and else its own
/// folder.
fn base_of(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let levels = if file.parent().is_some_and(|folder| folder.ends_with("config/projects")) { 3 } else { 1 };
    file.ancestors().nth(levels).unwrap_or(&file).into()
}

/// Resolves a path from a suite against `base`, and expands `~`.
///
/// Backslashes are accepted on every system, so that a suite written on Windows works elsewhere unless it names a
/// drive.
fn resolve(base: &Path, written: &str) -> PathBuf {
    let path = PathBuf::from(if cfg!(windows) { written.into() } else { written.replace('\\', "/") });
    let has_drive = matches!(written.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]);
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None if has_drive => path,
        None => base.join(path),
    }
}

/// A JSON object in the file, with typed getters. A null value counts as a missing key.
struct JsonFields<'a> {
    values: &'a Map<String, Value>,
    /// The prefix of its keys in messages, such as `tests[2].`.
    prefix: String,
}

impl<'a> JsonFields<'a> {
    fn of(value: &'a Value, prefix: String) -> Result<Self, String> {
        match value.as_object() {
            Some(values) => Ok(Self { values, prefix }),
            None => Err(format!("{} must be an object in {{ }}", prefix.strip_suffix('.').unwrap_or("a suite"))),
        }
    }

    /// Reads an optional value with `read`. If that returns `None`, the error says that the value must be `kind`.
    fn get<T>(&self, key: &str, kind: &str, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<Option<T>, String> {
        match self.values.get(key) {
            None | Some(Value::Null) => Ok(None),
            Some(value) => read(value).map(Some).ok_or_else(|| format!("{}{key} must be {kind}", self.prefix)),
        }
    }

    fn missing(&self, key: &str) -> String {
        format!("{}{key} is missing", self.prefix)
    }

    /// Reads a string. A blank one counts as missing.
    fn text(&self, key: &str) -> Result<Option<String>, String> {
        Ok(self.get(key, "text in quotes", Value::as_str)?.filter(|text| !text.trim().is_empty()).map(String::from))
    }

    /// Reads a path, and refuses control characters: `"build\test"` is valid JSON, but holds a tab.
    fn path(&self, key: &str) -> Result<Option<String>, String> {
        match self.text(key)? {
            Some(path) if path.contains(char::is_control) => {
                Err(format!("{}{key} holds a control character. {BACKSLASH_HINT}", self.prefix))
            }
            path => Ok(path),
        }
    }

    /// Reads a list of strings, or a single string as a list of one.
    fn texts(&self, key: &str) -> Result<Vec<String>, String> {
        let read = |value: &Value| match value {
            Value::String(only) => Some(vec![only.clone()]),
            _ => value.as_array()?.iter().map(|item| item.as_str().map(String::from)).collect(),
        };
        Ok(self.get(key, "a list of texts in quotes", read)?.unwrap_or_default())
    }

    fn objects(&self, key: &str) -> Result<Vec<Self>, String> {
        let read = |value: &'a Value| value.as_array().filter(|items| items.len() <= MAX_ITEMS);
        let items = self.get(key, &format!("a list of at most {MAX_ITEMS} objects"), read)?;
        items
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, item)| Self::of(item, format!("{key}[{index}].")))
            .collect()
    }

    /// The keys that are neither known nor comments, each with the known key that it may be a typo for.
    fn unknown_keys(&self, known: &[&'static str]) -> Vec<UnknownKey> {
        let unknown = self.values.keys().filter(|key| !known.contains(&key.as_str()) && !is_comment(key));
        let describe = |key: &String| UnknownKey {
            path: format!("{}{key}", self.prefix),
            meant: fleet_client::nearest(key, known.iter().copied()),
        };
        unknown.map(describe).collect()
    }
}

struct UnknownKey {
    /// The key with its prefix, such as `tests[2].pass_marker`.
    path: String,
    /// The known key that is spelt most like it, if any is close.
    meant: Option<&'static str>,
}

impl fmt::Display for UnknownKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.meant {
            Some(meant) => write!(f, "{} is not known. Did you mean {meant}?", self.path),
            None => write!(f, "{} is not known. If it is only a comment, start its name with _.", self.path),
        }
    }
}

/// Checks the keys of the top-level object, and returns the unknown ones that deserve only a warning.
///
/// Other programs read these files too, so unknown keys are allowed here. Two kinds are errors: a typo for a missing
/// key, which may hide tests or uploads, and a test's condition, which would not apply to any test.
fn check_top_keys(root: &JsonFields<'_>) -> Result<Vec<UnknownKey>, String> {
    let unknown = root.unknown_keys(&SUITE_KEYS);
    for key in &unknown {
        if key.meant.is_some_and(|meant| !root.values.contains_key(meant)) {
            return Err(key.to_string());
        }
        if CONDITION_KEYS.contains(&key.path.as_str()) {
            return Err(format!("{} belongs in each test, and not at the top", key.path));
        }
    }
    Ok(unknown)
}

/// Finds a key that some object has twice. Only its last value would count.
fn repeated_key<'a>(value: &'a ast::Value<'_>) -> Option<&'a str> {
    match value {
        ast::Value::Array(list) => list.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            for property in &object.properties {
                let key = property.name.as_str();
                if !is_comment(key) && !seen.insert(key) {
                    return Some(key);
                }
            }
            object.properties.iter().find_map(|property| repeated_key(&property.value))
        }
        _ => None,
    }
}

/// Whether a key is only a comment.
fn is_comment(key: &str) -> bool {
    key.starts_with(['_', '$', '/', '#']) || COMMENT_KEYS.contains(&key)
}
