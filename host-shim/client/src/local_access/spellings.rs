//! Following a path through its links and `..`, as the operating system would.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// More links than this are taken for a loop. The limit is the same as Linux's.
const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;

/// Every absolute path by which `path` is known on the way to its object: as written, and after each link and `..`.
/// The last one is the real path. The parts that do not exist yet are taken for ordinary folders and files.
pub fn of(path: &Path) -> io::Result<Vec<PathBuf>> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(io::Error::other(format!("it is longer than {MAX_PATH_BYTES} bytes")));
    }
    let mut rest = std::path::absolute(path)?;
    let mut spellings = vec![rest.clone()];
    let mut real = PathBuf::new();
    let mut links = 0;
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { break };
        let mut after = components.as_path().to_owned();
        match component {
            Component::CurDir => {}
            Component::Prefix(_) | Component::RootDir => real.push(component),
            Component::ParentDir => {
                spellings.push(real.join(&rest));
                real.pop();
            }
            Component::Normal(name) => {
                let next = real.join(name);
                if let Ok(target) = fs::read_link(&next) {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(io::Error::other(format!("it leads through more than {MAX_LINKS} links")));
                    }
                    spellings.push(real.join(&rest));
                    after = target.join(after);
                } else {
                    // This gives the stored letter case, and the long form of a short name on Windows.
                    real = fs::canonicalize(&next).unwrap_or(next);
                }
            }
        }
        rest = after;
    }
    spellings.push(real);
    Ok(spellings)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_path_has_up_to_4096_bytes() {
        let is_followed = |length: usize| of(Path::new(&format!("/{}", "x".repeat(length - 1)))).is_ok();
        assert_eq!([4096, 4097].map(is_followed), [true, false]);
    }

    #[test]
    fn a_path_leads_through_up_to_40_links() {
        let folder = tempfile::tempdir().unwrap();
        let file = |number: usize| folder.path().canonicalize().unwrap().join(number.to_string());
        for number in 1..=41 {
            std::os::unix::fs::symlink(file(number - 1), file(number)).unwrap();
        }
        assert_eq!(of(&file(40)).unwrap().last(), Some(&file(0)));
        assert!(of(&file(41)).unwrap_err().to_string().contains("more than 40 links"));
    }
}
