//! The ARexx scripts in the release archive's drawer `Examples`.

/// The file name and the text of each script.
pub const AREXX: &[(&str, &str)] = &[
    ("Backup.rexx", include_str!("../scripts/rexx/Backup.rexx")),
    ("Screenshot.rexx", include_str!("../scripts/rexx/Screenshot.rexx")),
    ("TellCrash.rexx", include_str!("../scripts/rexx/TellCrash.rexx")),
];
