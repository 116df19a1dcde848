//! Finding the processes that may have inherited a debug hook from an ancestor. It relies on process ids only growing.

/// A process, and the one that started it.
#[derive(Clone, Copy)]
pub struct Lineage {
    /// Its id.
    pub pid: u32,
    /// Its parent's id, or 0 if that is not known.
    pub parent: u32,
}

/// Whether `process` may descend from the process `root_pid`.
///
/// It is false only if its chain of parents among the `living` skips `root_pid` and reaches an older process.
pub fn may_descend_from(root_pid: u32, mut process: Lineage, living: &[Lineage]) -> bool {
    while process.pid > root_pid && process.parent != 0 {
        if process.parent < root_pid {
            return false;
        }
        match living.iter().find(|other| other.pid == process.parent && other.pid < process.pid) {
            Some(parent) => process = *parent,
            None => break,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_unbroken_line_to_an_older_process_rules_it_out() {
        let living = [(10, 3), (11, 10), (12, 11), (13, 3), (14, 13), (16, 15), (17, 0), (18, 18)];
        let living = living.map(|(pid, parent)| Lineage { pid, parent });
        let ruled_out = living.iter().filter(|process| !may_descend_from(10, **process, &living));
        assert!(ruled_out.map(|process| process.pid).eq([13, 14]));
        assert!(living.iter().all(|process| may_descend_from(0, *process, &living)));
    }
}
