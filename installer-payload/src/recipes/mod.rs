//! The install recipes: which files of which media end up where. They follow those of MCP-AmigaOS4, and have not been
//! tried with a real disc.

mod machines;
mod steps;
mod updates;

pub use self::machines::MACHINES;
use self::machines::UNSUPPORTED_DISCS;

/// The drawer on the destination volume in which the media are staged before an install.
pub const STAGING: &str = "tmp";
/// The file name of the daemon in [`STAGING`].
pub const DAEMON: &str = "MCPd";
/// The file name of SerialShell, a program that gives anybody on the network a shell.
pub const SERIAL_SHELL_FILE: &str = "SerialShell";
/// Staged files that are installed if they are there; [`SERIAL_SHELL_FILE`] only if it is also asked for.
pub const OPTIONAL_FILES: [&str; 3] = [SERIAL_SHELL_FILE, "AmiDock.amiga.com.xml", "NetInterface.info"];
/// The file on the disc that holds a machine's signature.
pub const SIGNATURE_FILE: &str = "CD-Version.txt";
/// The file that lists Kickstart's modules.
pub const KICKLAYOUT: &str = "Kickstart/Kicklayout";
/// The hint for an error about a machine that is missing or has no recipe.
pub const MACHINE_HINT: &str = "Use X5000, A1222, AmigaOne, PegasosII or Sam460";

/// A model of Amiga, with its install recipe.
#[derive(Debug)]
pub struct MachineRecipe {
    /// Its short name, such as `X5000`.
    pub id: &'static str,
    /// Its full name, such as `AmigaOne X5000`.
    pub friendly_name: &'static str,
    /// Other names that users may give, in lower case.
    pub aliases: &'static [&'static str],
    /// The start of the file name of its disc image.
    pub iso_prefix: &'static str,
    /// What its disc's [`SIGNATURE_FILE`] holds, if it has one.
    pub signature: Option<&'static str>,
    /// The archives that it needs, in the order of their use.
    pub archives: &'static [RecipeArchive],
    /// The steps of its install, in order.
    pub steps: &'static [RecipeStep],
    /// The paths that the installed system must have.
    pub key_paths: &'static [&'static str],
}

/// A staged LHA archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RecipeArchive {
    /// Its file's name.
    pub name: &'static str,
    /// `update`, `enhancer` or `extra`.
    pub role: &'static str,
    /// The update's number, if it is one.
    pub update: Option<u8>,
    /// The drawer inside the archive that a recipe's paths are relative to.
    pub root: &'static str,
}

/// Where files come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecipeMedium {
    /// The install disc.
    Disc,
    /// An archive.
    Archive(&'static RecipeArchive),
    /// The drawer [`STAGING`].
    Staged,
    /// The running system. Paths on it are absolute.
    Running,
}

/// A named step of an install.
#[derive(Debug)]
pub struct RecipeStep {
    /// Its name, such as `copy_base_os`.
    pub name: &'static str,
    /// A description for users.
    pub doc: &'static str,
    /// The changes that it makes, in order.
    pub actions: &'static [RecipeAction],
}

/// What happens if a medium lacks a file or drawer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// The install fails.
    Required,
    /// The install goes on, and reports it.
    Expected,
    /// The install goes on silently.
    Optional,
}

/// One change to the new system. A source path is relative to its medium, and any other to the destination's root.
#[derive(Debug)]
pub enum RecipeAction {
    /// `(medium, from, to, need)`: copies all that is in the drawer `from` into the drawer `to`.
    Tree(RecipeMedium, &'static str, &'static str, Need),
    /// `(medium, from, names, to, need)`: copies the named files from the drawer `from` into the drawer `to`.
    Files(RecipeMedium, &'static str, &'static [&'static str], &'static str, Need),
    /// `(medium, from, to, need)`: copies the file `from` to the path `to`.
    File(RecipeMedium, &'static str, &'static str, Need),
    /// `(path, text, protection)`: creates a file with this text and these protection bits.
    Text(&'static str, &'static str, u32),
    /// Creates the scripts that are installed with MCPd.
    DaemonScripts,
    /// `(path, lines)`: appends lines to a file, unless it has the first of them already. A missing file is created.
    Append(&'static str, &'static str),
    /// `(path, old, new)`: replaces every `old` by `new` in a file, if that exists.
    Replace(&'static str, &'static str, &'static str),
    /// `(modules, comment)`: adds modules to each configuration of [`KICKLAYOUT`], under the comment.
    AddModules(&'static [&'static str], &'static str),
    /// Gives the object at this path, and all below it, the rights `rwed`.
    Unprotect(&'static str),
    /// `(from, to)`: copies a file of the new system, if it exists.
    Backup(&'static str, &'static str),
    /// `(from, to)`: moves a file or the contents of a drawer, if it exists. The drawer itself stays.
    Move(&'static str, &'static str),
    /// Deletes the object at this path, with all below it.
    Delete(&'static str),
    /// `(drawer, prefix)`: deletes the files directly in the drawer whose names start with the prefix.
    DeleteStarting(&'static str, &'static str),
    /// `(drawer, names, target)`: creates a soft link for each name, all pointing to `target` in the same drawer.
    Links(&'static str, &'static [&'static str], &'static str),
    /// Runs the actions only if the new system has this path at this point.
    IfInstalled(&'static str, &'static [RecipeAction]),
    /// Runs the actions only if the medium has this path.
    IfOffered(RecipeMedium, &'static str, &'static [RecipeAction]),
    /// Runs the actions only if the caller has asked for SerialShell.
    IfSerialShell(&'static [RecipeAction]),
    /// Runs the actions, in order.
    All(&'static [RecipeAction]),
}

impl MachineRecipe {
    /// Finds the machine with this id, full name or alias, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let is_meant = |known: &&str| known.eq_ignore_ascii_case(name.trim());
        MACHINES.iter().find(|machine| [machine.id, machine.friendly_name].iter().chain(machine.aliases).any(is_meant))
    }

    /// Finds the machine whose disc image has this file name.
    pub fn of_disc(file: &str) -> Option<&'static Self> {
        MACHINES.iter().find(|machine| is_disc(file, machine.iso_prefix))
    }
}

/// Whether `file` is `PREFIX*.iso` or `PREFIX*.iso.lha`, in any letter case.
pub fn is_disc(file: &str, prefix: &str) -> bool {
    let has_prefix =
        file.as_bytes().get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()));
    has_prefix && strip_extension(unpacked_name(file), ".iso").is_some()
}

/// Whether this is the name of an install disc's image for which there is no recipe.
pub fn is_unsupported_disc(file: &str) -> bool {
    UNSUPPORTED_DISCS.iter().any(|prefix| is_disc(file, prefix))
}

/// The file name of a disc image without its `.lha`, if it has one.
pub fn unpacked_name(file: &str) -> &str {
    strip_extension(file, ".lha").unwrap_or(file)
}

/// Like `strip_suffix`, but in any letter case.
fn strip_extension<'a>(file: &'a str, extension: &str) -> Option<&'a str> {
    let (stem, rest) = file.split_at_checked(file.len().checked_sub(extension.len())?)?;
    rest.eq_ignore_ascii_case(extension).then_some(stem)
}
