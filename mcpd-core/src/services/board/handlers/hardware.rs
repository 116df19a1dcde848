//! The hardware methods that work on every board: describing it, flushing its disks and rebooting it.

use alloc::format;

use protocol::messages::sys::{
    ColdReboot, Cpu, Flush, Flushed, GetHardware, GetPci, Hardware, PciDevice, PciDevices, Rebooting, Resources,
};
use protocol::{Error, ErrorCode, Result};

use crate::base::errors::check_range;
use crate::base::limits;
use crate::platform::{PciFunction, ResetKind};
use crate::runtime::files::volumes;
use crate::runtime::tables::Shutdown;
use crate::runtime::worker::Context;
use crate::services::board;

/// The names of exec's `AttnFlags` bits, from bit 0 up.
const ATTENTION_FLAGS: &str =
    "68010 68020 68030 68040 68881 68882 FPU40 68060 603 604 750 7400 ALTIVEC 4XX OTHER PRIVATE";
/// The names of the PCI base classes, from class 0 up.
const PCI_CLASSES: &str = "unclassified,storage,network,display,multimedia,memory,bridge,communication,system,input,\
    docking station,processor,serial bus,wireless";

pub fn hardware(context: &mut Context<'_>, _: GetHardware) -> Result<Hardware> {
    let os = context.os;
    let cpu = os.cpu();
    let flags = os.attention_flags();
    let set_flags = ATTENTION_FLAGS.split(' ').enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
    Ok(Hardware {
        board: board::detect(os),
        attn_flags: flags.into(),
        attn_flags_decoded: set_flags.map(|(_, name)| format!("AFF_{name}")).collect(),
        cpu: Cpu {
            family: board::family_name(cpu.family_id).into(),
            model: board::model_name(cpu.model_id).into(),
            ..cpu
        },
        resources: Resources {
            xena: os.has_resource(c"xena.resource"),
            i2c: os.has_resource(c"i2c.resource"),
            acpi: os.has_resource(c"acpi.resource"),
            performancemonitor: os.has_resource(c"performancemonitor.resource"),
            fsldma: os.has_resource(c"fsldma.resource"),
        },
    })
}

pub fn pci(context: &mut Context<'_>, _: GetPci) -> Result<PciDevices> {
    let functions = context.os.pci_functions(limits::PCI_FUNCTIONS);
    let functions = functions
        .ok_or_else(|| Error::new(ErrorCode::NOT_CAPABLE, "expansion.library has no PCI interface on this machine"))?;
    Ok(PciDevices { devices: functions.into_iter().map(describe_pci_function).collect() })
}

fn describe_pci_function(pci: PciFunction) -> PciDevice {
    let PciFunction { address: [bus, slot, function], vendor, device, class_and_revision, ranges } = pci;
    PciDevice {
        address: format!("{bus:02x}:{slot:02x}.{function}"),
        id: format!("{vendor:04x}:{device:04x}"),
        vendor_id: vendor.into(),
        device_id: device.into(),
        revision: class_and_revision & 0xff,
        class_code: class_and_revision >> 8,
        class: PCI_CLASSES.split(',').nth(class_and_revision as usize >> 24).unwrap_or("other").into(),
        ranges,
    }
}

pub fn flush(context: &mut Context<'_>, _: Flush) -> Result<Flushed> {
    let volumes::VolumeFlushReport { done, not_done, problems, failure } = volumes::flush_every_volume(context.os)?;
    let only_unsupported = failure.is_none() && !problems.is_empty();
    Ok(Flushed { flushed: done, not_flushed: not_done, problems, only_unsupported })
}

pub fn cold_reboot(context: &mut Context<'_>, request: ColdReboot) -> Result<Rebooting> {
    let delay_ms = check_range("delay_ms", request.delay_ms, 100..=5000)?;
    let flushed = volumes::flush_every_volume(context.os)?;
    if !request.force
        && let Some(failure) = flushed.failure
    {
        return Err(
            failure.hint("The machine was not restarted. Pass force: true to restart anyway and risk unwritten data")
        );
    }
    context.check_abort()?;
    let running_jobs = context.tables(move |tables| {
        let reset = if request.soft { ResetKind::Soft } else { ResetKind::Hard };
        tables.plan_shutdown(Shutdown::Reboot { reset, force: request.force }, delay_ms.into());
        tables.jobs.running_ids()
    });
    Ok(Rebooting { queued: true, delay_ms, flushed: flushed.done, not_flushed: flushed.not_done, running_jobs })
}
