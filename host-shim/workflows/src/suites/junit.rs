//! Writes test results as JUnit XML, which CI servers read.

use std::io;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::report::{TestEntry, abridged};

/// The most characters that are kept of each test's output.
const MAX_OUTPUT_CHARS: usize = 65_536;

/// The results of one suite on one target, which become a `<testsuite>` element.
pub struct JunitSuite {
    name: String,
    target: String,
    started: jiff::Timestamp,
    /// Each test's result, with its output.
    cases: Vec<(TestEntry, String)>,
    /// The error that ended the suite early, if any.
    pub error: Option<String>,
}

impl JunitSuite {
    /// Starts an empty record of this suite on this target.
    pub fn begin(name: &str, target: &str) -> Self {
        Self {
            name: name.into(),
            target: target.into(),
            started: jiff::Timestamp::now(),
            cases: Vec::new(),
            error: None,
        }
    }

    /// Adds a test, and what it printed.
    pub fn add(&mut self, entry: &TestEntry, output: &str) {
        self.cases.push((entry.clone(), abridged(output, MAX_OUTPUT_CHARS)));
    }

    /// The number of its tests.
    pub fn total(&self) -> usize {
        self.cases.len()
    }

    /// How many of them have failed.
    pub fn failures(&self) -> usize {
        self.cases.iter().filter(|(entry, _)| !entry.passed).count()
    }

    /// Writes the `<testsuite>` element. An error of the whole suite becomes one more test case.
    fn write(&self, xml: &mut Xml) -> io::Result<()> {
        let mut attributes = totals(std::slice::from_ref(self));
        let timestamp = self.started.strftime("%Y-%m-%dT%H:%M:%S").to_string();
        attributes.extend([("name", self.name.clone()), ("hostname", self.target.clone()), ("timestamp", timestamp)]);
        write_element(xml, "testsuite", &attributes, |xml| {
            for (entry, output) in &self.cases {
                self.write_case(xml, &entry.name, entry.duration_s.0, |xml| {
                    if !entry.passed {
                        write_problem(xml, "failure", entry.detail.as_deref().unwrap_or_default())?;
                    }
                    if !output.is_empty() {
                        xml.create_element("system-out")
                            .write_text_content(BytesText::new(&escape_controls(output)))?;
                    }
                    Ok(())
                })?;
            }
            if let Some(error) = &self.error {
                self.write_case(xml, "run the suite", 0, |xml| write_problem(xml, "error", error))?;
            }
            Ok(())
        })
    }

    /// Writes a `<testcase>` element, whose content `inner` writes.
    fn write_case(
        &self,
        xml: &mut Xml,
        name: &str,
        ms: u64,
        inner: impl FnOnce(&mut Xml) -> io::Result<()>,
    ) -> io::Result<()> {
        write_element(
            xml,
            "testcase",
            &[("name", name.into()), ("classname", self.name.clone()), ("time", seconds(ms))],
            inner,
        )
    }
}

type Xml = Writer<Vec<u8>>;

/// The JUnit XML file of these runs.
pub fn document(runs: &[JunitSuite]) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    write_element(&mut xml, "testsuites", &totals(runs), |xml| runs.iter().try_for_each(|run| run.write(xml)))?;
    Ok([xml.into_inner(), b"\n".into()].concat())
}

/// The attributes that give the counts and the time of these runs together.
fn totals(runs: &[JunitSuite]) -> Vec<(&'static str, String)> {
    let errors = runs.iter().filter(|run| run.error.is_some()).count();
    vec![
        ("tests", (runs.iter().map(JunitSuite::total).sum::<usize>() + errors).to_string()),
        ("failures", runs.iter().map(JunitSuite::failures).sum::<usize>().to_string()),
        ("errors", errors.to_string()),
        ("time", seconds(runs.iter().flat_map(|run| &run.cases).map(|(entry, _)| entry.duration_s.0).sum())),
    ]
}

fn seconds(ms: u64) -> String {
    format!("{}.{:03}", ms / 1000, ms % 1000)
}

/// Writes an element with these attributes, whose content `inner` writes.
fn write_element(
    xml: &mut Xml,
    name: &str,
    attributes: &[(&str, String)],
    inner: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let values: Vec<_> = attributes.iter().map(|(key, value)| (*key, escape_controls(value))).collect();
    let attributes = values.iter().map(|(key, value)| (*key, value.as_str()));
    xml.create_element(name).with_attributes(attributes).write_inner_content(inner).map(drop)
}

/// Writes a `<failure>` or an `<error>`, with the message both as an attribute and as its text.
fn write_problem(xml: &mut Xml, kind: &str, message: &str) -> io::Result<()> {
    let message = escape_controls(message);
    let start = xml.create_element(kind).with_attribute(("message", message.as_str()));
    start.write_text_content(BytesText::new(&message)).map(drop)
}

/// Makes text safe for XML and for a terminal, by spelling out control characters as `\x1b`.
///
/// XML cannot hold most of them even as references, and a terminal would obey them.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\t' | '\n' => escaped.push(character),
            '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ if character.is_control() => escaped += &format!("\\x{:02x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}
