//! `history` and `undo`.

use anyhow::Result;
use clap::Args;
use protocol::messages::fs::{Change, GetHistory, Undo};

use super::output::{print, printable, warn};
use super::session::{CliSession, TargetFlag};

#[derive(Args)]
pub struct HistoryCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// The most changes to list, up to 256
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Only the changes of this file, or in this drawer
    path: Option<String>,
}

impl HistoryCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        let request = GetHistory { path: self.path.clone(), limit: self.limit };
        let history = session.call(&self.machine, &request).await?;
        print(&history.changes.iter().map(line).collect::<String>())?;
        if history.changes.is_empty() {
            warn("The history has no such changes.");
        } else if history.truncated {
            warn("There are earlier changes; raise --limit to see them.");
        }
        Ok(())
    }
}

fn line(change: &Change) -> String {
    let date = change.date.as_deref().unwrap_or_default().replace('T', " ");
    let action = change.undoes.map_or(change.action.name().into(), |undone| format!("undid {undone}"));
    let remark = if change.undo.0.undoable { "" } else { "  (cannot be undone)" };
    let path = printable(&change.path);
    let by = printable(&change.by.to_string());
    format!("{:>5}  {date:19}  {action:<9} {path}  by {by}{remark}\n", change.change_id)
}

#[derive(Args)]
pub struct UndoCommand {
    #[command(flatten)]
    machine: TargetFlag,
    /// Return to the state before this change of `history` [default: the latest that is not undone yet]
    #[arg(long, value_name = "NUMBER")]
    change: Option<u32>,
    /// Undo even if the current file cannot be saved in the history, and so is lost
    #[arg(long)]
    confirm: bool,
    /// The file, link or drawer
    path: String,
}

impl UndoCommand {
    pub async fn run(&self, session: &mut CliSession) -> Result<()> {
        let request = Undo { path: self.path.clone(), change_id: self.change, confirm: self.confirm };
        let done = session.call(&self.machine, &request).await?;
        if let Some(note) = &done.note {
            warn(note);
        }
        print(&format!("Undone:\n{}", line(&done.undone)))
    }
}
