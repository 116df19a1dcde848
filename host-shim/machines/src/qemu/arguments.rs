//! QEMU's command line, parsed just far enough to check and adjust it.

/// An option and its value.
#[derive(Clone, Debug)]
pub struct QemuArgument {
    /// The option, with one leading dash. For a word that follows no option, such as a disk image, it is that word.
    pub name: String,
    pub value: Option<String>,
}

/// A QEMU command line, without the program's name.
#[derive(Clone, Debug, Default)]
pub struct QemuArguments(pub Vec<QemuArgument>);

/// Escapes commas, so that the text is one value in a comma-separated list of properties.
pub fn escape(text: &str) -> String {
    text.replace(',', ",,")
}

/// The parts of a list such as `user,id=nic`, in which two commas stand for one.
pub fn parts(list: &str) -> Vec<String> {
    list.replace(",,", "\0").split(',').map(|part| part.replace('\0', ",")).collect()
}

/// The value of the last `key=VALUE` in a list.
pub fn property(list: &str, key: &str) -> Option<String> {
    parts(list).iter().rev().find_map(|part| Some(part.strip_prefix(key)?.strip_prefix('=')?.into()))
}

/// What a list describes: `ide-hd` in `ide-hd,unit=0` and in `unit=0,driver=ide-hd`.
pub fn kind(list: &str) -> String {
    property(list, "driver").or_else(|| property(list, "type")).unwrap_or_else(|| parts(list).swap_remove(0))
}

impl QemuArguments {
    pub fn add(&mut self, name: &str, value: impl Into<String>) {
        self.0.push(QemuArgument { name: name.into(), value: Some(value.into()) });
    }

    /// Parses words into options and values, and appends them.
    pub fn add_words(&mut self, words: impl IntoIterator<Item = String>) {
        let mut words = words.into_iter().peekable();
        while let Some(word) = words.next() {
            let name = match word.strip_prefix("--") {
                Some(rest) => format!("-{rest}"),
                None => word,
            };
            let takes_any_text = ["-append", "-name"].contains(&name.as_str());
            let value = words.next_if(|next| name.starts_with('-') && (takes_any_text || !next.starts_with('-')));
            self.0.push(QemuArgument { name, value });
        }
    }

    pub fn remove(&mut self, names: &[&str]) {
        self.0.retain(|argument| !names.contains(&argument.name.as_str()));
    }

    pub fn values<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |option| option.name == name).filter_map(|option| option.value.as_deref())
    }

    /// The values of the `-device` options whose kind starts with `start`.
    pub fn devices<'a>(&'a self, start: &'a str) -> impl Iterator<Item = &'a str> {
        self.values("-device").filter(move |device| kind(device).starts_with(start))
    }

    pub fn words(&self) -> Vec<String> {
        self.0.iter().flat_map(|option| [Some(&option.name), option.value.as_ref()]).flatten().cloned().collect()
    }
}
