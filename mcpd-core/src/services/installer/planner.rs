//! Making the plan, by running a machine's recipe in memory.

use alloc::format;
use alloc::vec::Vec;

use installer_payload::daemon::{HOME, SCRIPTS};
use installer_payload::recipes::{
    KICKLAYOUT, MACHINES, MachineRecipe, RecipeAction, RecipeMedium as Source, SIGNATURE_FILE,
};
use memchr::memmem;
use protocol::Result;
use protocol::amiga::protection::EXDF_SCRIPT;

use super::cleared::ClearedInstall;
use super::media_reader::{CachedListing, Planner, unusable};
use super::plan::{InstallPlan, NodeContent, PlanNode, PlanPath, below, joined};
use super::{Checkpoint, kicklayout};
use crate::base::path::Path;
use crate::base::text;
use crate::platform::Files;

/// The protection bits that forbid reading, writing, executing and deleting.
const FORBIDDING_BITS: u32 = 0xf;

/// Makes the plan for an install from the disc `image`. Fails if the disc is the wrong one, or the system would not
/// boot.
pub fn plan(
    files: &dyn Files,
    cleared: &ClearedInstall,
    image: &Path,
    checkpoint: Checkpoint<'_>,
) -> Result<InstallPlan> {
    let ClearedInstall { destination, machine, serial_shell, .. } = cleared;
    let mut planner = Planner {
        files,
        destination,
        image,
        serial_shell: *serial_shell,
        checkpoint,
        plan: InstallPlan::default(),
        step: 0,
        listing: CachedListing::default(),
    };
    planner.check_signature(machine)?;
    for (step, number) in machine.steps.iter().zip(0..) {
        planner.step = number;
        planner.apply_all(step.actions)?;
    }
    planner.check_result(machine)?;
    Ok(planner.plan)
}

impl Planner<'_> {
    /// Changes a planned file's content, if the plan has the file. It keeps its attributes, including its date.
    fn edit(&mut self, path: &str, change: &dyn Fn(&[u8]) -> Result<Vec<u8>>) -> Result<()> {
        let Some(node) = self.plan.get(path.as_bytes()).cloned() else { return Ok(()) };
        let old = self.bytes_of(path.as_bytes(), &node)?;
        let new = change(&old)?;
        if let Some(node) = self.plan.nodes.get_mut(&PlanPath(path.as_bytes().into()))
            && new != old
        {
            node.step = self.step;
            node.what = NodeContent::Bytes(new.into());
        }
        Ok(())
    }

    fn put_text(&mut self, path: &[u8], text: &str, protection: u32) -> Result<()> {
        self.plan.put(path, PlanNode::new(self.step, NodeContent::Bytes(text.as_bytes().into()), protection))
    }

    fn apply_all(&mut self, actions: &[RecipeAction]) -> Result<()> {
        actions.iter().try_for_each(|action| self.apply(action))
    }

    /// Applies one action of the recipe to the plan.
    fn apply(&mut self, action: &RecipeAction) -> Result<()> {
        let step = self.step;
        let within = |drawer: &str, name: &str| joined(drawer.as_bytes(), name.as_bytes());
        match *action {
            RecipeAction::Tree(source, from, to, need) => self.copy(source, from.as_bytes(), to.as_bytes(), true, need),
            RecipeAction::File(source, from, to, need) => {
                self.copy(source, from.as_bytes(), to.as_bytes(), false, need)
            }
            RecipeAction::Files(source, from, names, to, need) => {
                names.iter().try_for_each(|name| self.copy(source, &within(from, name), &within(to, name), false, need))
            }
            RecipeAction::Text(path, text, protection) => self.put_text(path.as_bytes(), text, protection),
            RecipeAction::DaemonScripts => {
                SCRIPTS.iter().try_for_each(|(name, text)| self.put_text(&within(HOME, name), text, EXDF_SCRIPT))
            }
            RecipeAction::Append(path, lines) if self.plan.get(path.as_bytes()).is_none() => {
                self.put_text(path.as_bytes(), lines, EXDF_SCRIPT)
            }
            RecipeAction::Append(path, lines) => self.edit(path, &|old| Ok(appended(old, lines))),
            RecipeAction::Replace(path, from, to) => {
                self.edit(path, &|old| Ok(kicklayout::replace(old, from.as_bytes(), to.as_bytes()).0))
            }
            RecipeAction::AddModules(modules, label) => {
                let modules: Vec<Vec<u8>> = modules.iter().map(|module| module.as_bytes().into()).collect();
                self.edit(KICKLAYOUT, &|old| Ok(kicklayout::add_modules(old, &modules, label.as_bytes(), None)?.0))
            }
            RecipeAction::Unprotect(path) => {
                for (key, node) in &mut self.plan.nodes {
                    if below(&key.0, path.as_bytes()).is_some() {
                        node.protection &= !FORBIDDING_BITS;
                    }
                }
                Ok(())
            }
            RecipeAction::Backup(from, to) => match self.plan.get(from.as_bytes()).cloned() {
                Some(node) => self.plan.put(to.as_bytes(), PlanNode { step, ..node }),
                None => Ok(()),
            },
            RecipeAction::Move(from, to) => {
                // A drawer's contents move, and the drawer itself stays.
                let taken = self.plan.take(from.as_bytes(), &|rest, node| !(rest.is_empty() && node.is_drawer()));
                taken.into_iter().try_for_each(|(key, node)| {
                    let rest = below(&key.0, from.as_bytes()).unwrap_or_default();
                    self.plan.put(&joined(to.as_bytes(), rest), PlanNode { step, ..node })
                })
            }
            RecipeAction::Delete(path) => {
                self.plan.take(path.as_bytes(), &|_, _| true);
                Ok(())
            }
            RecipeAction::DeleteStarting(drawer, start) => {
                let starts = |name: &[u8]| {
                    name.get(..start.len()).is_some_and(|prefix| text::same_name(prefix, start.as_bytes()))
                };
                self.plan
                    .take(drawer.as_bytes(), &|rest, node| starts(rest) && !rest.contains(&b'/') && !node.is_drawer());
                Ok(())
            }
            RecipeAction::Links(drawer, names, target) => names.iter().try_for_each(|name| {
                self.plan
                    .put(&within(drawer, name), PlanNode::new(step, NodeContent::Link(target.as_bytes().into()), 0))
            }),
            RecipeAction::IfInstalled(path, actions) if self.plan.get(path.as_bytes()).is_some() => {
                self.apply_all(actions)
            }
            RecipeAction::IfOffered(source, path, actions) => {
                let is_offered = self.visit_entries(source, path.as_bytes(), true, &mut |_, _, _| Ok(()))?;
                if is_offered { self.apply_all(actions) } else { Ok(()) }
            }
            RecipeAction::IfSerialShell(actions) if self.serial_shell => self.apply_all(actions),
            RecipeAction::IfInstalled(..) | RecipeAction::IfSerialShell(_) => Ok(()),
            RecipeAction::All(actions) => self.apply_all(actions),
        }
    }

    /// Fails if the disc's signature file shows that it is not this machine's disc.
    fn check_signature(&mut self, machine: &MachineRecipe) -> Result<()> {
        let name = SIGNATURE_FILE.as_bytes();
        let mut found = None;
        self.visit_entries(Source::Disc, name, false, &mut |_, _, node| {
            found = Some(node);
            Ok(())
        })?;
        let text = match found {
            Some(node) => self.bytes_of(name, &node)?,
            None => Vec::new(),
        };
        let fits = |machine: &&MachineRecipe| {
            machine.signature.is_some_and(|signature| memmem::find(&text, signature.as_bytes()).is_some())
        };
        if fits(&machine) {
            return Ok(());
        }
        let problem = match (MACHINES.iter().find(fits), machine.signature) {
            (Some(other), _) => format!("it is that of the {}", other.friendly_name),
            (None, Some(signature)) => format!("it has no {SIGNATURE_FILE} that says {signature}"),
            (None, None) => return Ok(()),
        };
        Err(unusable(format!("{} is not the disc of the {}: {problem}", self.image, machine.friendly_name), self.image))
    }

    /// Checks that the plan has the machine's key paths and every file that the Kicklayout names. A missing file is an
    /// error in the first configuration, and only a note in the others.
    fn check_result(&mut self, machine: &MachineRecipe) -> Result<()> {
        let lacks = |plan: &InstallPlan, path: &[u8]| plan.get(path).is_none();
        // Not every board boots through amigaboot.of, so the step that copies it only notes its absence.
        let mut needed = machine.key_paths.iter().filter(|path| **path != "amigaboot.of");
        if let Some(path) = needed.find(|path| lacks(&self.plan, path.as_bytes())) {
            return Err(unusable(format!("None of the media has {path}, which the system needs"), self.image));
        }
        let layout = match self.plan.get(KICKLAYOUT.as_bytes()) {
            Some(node) => self.bytes_of(KICKLAYOUT.as_bytes(), node)?,
            None => Vec::new(),
        };
        for (configuration, path) in kicklayout::paths(&layout) {
            let lack = format!("Kicklayout names {}, which none of the media has", text::decode(&path));
            match lacks(&self.plan, &path) {
                true if configuration == 0 => return Err(unusable(lack, self.image)),
                true => self.plan.notes.push((0, lack + ".")),
                false => {}
            }
        }
        Ok(())
    }
}

/// Appends `lines` to a text, unless the text already has the first of them.
fn appended(old: &[u8], lines: &str) -> Vec<u8> {
    let first = lines.lines().next().unwrap_or_default().as_bytes();
    if old.split(|byte| *byte == b'\n').any(|line| line.trim_ascii() == first) {
        return old.into();
    }
    let separator: &[u8] = if old.is_empty() || old.ends_with(b"\n") { b"" } else { b"\n" };
    [old, separator, lines.as_bytes()].concat()
}
