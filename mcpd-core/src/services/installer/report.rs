//! Building and updating the report of an install's steps.

use alloc::format;
use alloc::vec::Vec;

use installer_payload::recipes::MachineRecipe;
use protocol::Error;
use protocol::messages::installer::{Check, Report, Standing, Step, Verdict};

use super::plan::InstallPlan;
use super::preflight::Preflight;

const NOTES_SHOWN: usize = 20;
/// The name and description of each step that comes before the recipe's own.
const STEPS_BEFORE_RECIPE: [(&str, &str); 4] = [
    ("preflight", "Checks the volume and that the media are there."),
    ("extract_iso_lha", "Unpacks the disc's image to scratch, if it is packed."),
    ("read_media", "Checks the disc's signature, works out where each file goes, and sees that there is room."),
    ("resume", "Checks what an earlier run has written, if there was one."),
];
/// The name and description of each step that comes after them.
const STEPS_AFTER_RECIPE: [(&str, &str); 2] = [
    ("pair_mcpd", "Gives the new system's daemon the key of this caller."),
    ("cleanup_tmp", "Deletes the unpacked image. The staged media and the journal stay."),
];

impl Preflight {
    /// The initial report, which lists every step. If a check has failed, the first step is marked as failed.
    pub fn report(&self, dry_run: bool) -> Report {
        let machine = self.checks.machine.as_deref().and_then(MachineRecipe::named);
        let own = machine.iter().flat_map(|machine| machine.steps).map(|step| (step.name, step.doc));
        let step = |(name, doc): (&str, &str)| Step { name: name.into(), doc: doc.into(), ..Step::default() };
        let mut report = Report {
            machine: self.checks.machine.clone().unwrap_or_default(),
            description: format!(
                "AmigaOS 4.1 Final Edition{} on {}",
                machine.map(|machine| format!(" for the {}", machine.friendly_name)).unwrap_or_default(),
                self.checks.dest_volume
            ),
            overall: if dry_run { Standing::PLANNED } else { Standing::RUNNING },
            steps: STEPS_BEFORE_RECIPE.into_iter().chain(own).chain(STEPS_AFTER_RECIPE).map(step).collect(),
            dry_run,
            checks: self.checks.checks.clone(),
            ..Report::default()
        };
        report.steps[0].status = Standing::OK;
        report.steps[0].output = Some(self.checks.summary.clone());
        if let Some(plan) = &self.plan {
            describe(&mut report, plan);
        }
        if let Some(failure) = &self.checks.error {
            fail(&mut report, 0, failure.clone());
        }
        report
    }
}

/// A warning, if the media lack anything that they should have.
pub(super) fn incomplete_media_warning(plan: &InstallPlan) -> Option<Check> {
    let notes: Vec<&str> = plan.notes.iter().take(NOTES_SHOWN).map(|(_, note)| note.as_str()).collect();
    let detail = format!("The system may be incomplete; each step says what it lacks. {}", notes.join(" "));
    (!notes.is_empty()).then(|| Check { name: "media_complete".into(), status: Verdict::WARN, detail })
}

/// Adds the plan's size to the report, and says for each step of the recipe what it writes.
pub(super) fn describe(report: &mut Report, plan: &InstallPlan) {
    report.total_bytes += plan.bytes();
    let totals = plan.totals();
    for (index, step) in report.steps.iter_mut().skip(STEPS_BEFORE_RECIPE.len()).enumerate() {
        step.output = plan.describe(index, totals[index]);
    }
}

/// Marks the install, and the step with this index, as failed.
pub fn fail(report: &mut Report, step: usize, error: Error) {
    if let Some(step) = report.steps.get_mut(step) {
        step.status = Standing::FAIL;
        step.error = Some(format!("{error}"));
        report.failed_step = Some(step.name.clone());
    }
    report.overall = Standing::FAIL;
    report.error = Some(error);
}
