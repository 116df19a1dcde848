//! The install steps for Updates 1 to 3 of AmigaOS 4.1 Final Edition. The updates' own install scripts are not run.

use super::RecipeAction::{self, AddModules, Backup, Delete, IfInstalled, Links, Move};
use super::{KICKLAYOUT, RecipeArchive};

macro_rules! update_archive {
    ($number:literal, $name:literal) => {
        RecipeArchive {
            name: $name,
            role: "update",
            update: Some($number),
            root: concat!("AmigaOS 4.1 Final Edition Update ", $number, "/Content"),
        }
    };
}

pub const UPDATE_1: RecipeArchive = update_archive!(1, "AmigaOS4.1FinalEditionUpdate1.lha");
pub const UPDATE_2: RecipeArchive = update_archive!(2, "AmigaOS4.1FinalEditionUpdate2-53.14.lha");
pub const UPDATE_3: RecipeArchive = update_archive!(3, "AmigaOS4.1FinalEditionUpdate3-53.34.lha");

/// The step that applies an update: `update!(number, kickstart_package, workbench_package, extra_action)`.
///
/// A package is a drawer in the archive with one machine's own files. The last two arguments are optional.
macro_rules! update {
    (1, $($rest:tt)*) => { update!(@step 1, UPDATE_1, &[], "MUI2016R1", AFTER_1, $($rest)*) };
    (2, $($rest:tt)*) => { update!(@step 2, UPDATE_2, BEFORE_2, "MUI2020R3", AFTER_2, $($rest)*) };
    (3, $($rest:tt)*) => { update!(@step 3, UPDATE_3, &[], "MUI5", AFTER_3, $($rest)*) };
    (
        @step $number:literal, $archive:ident, $before:expr, $mui:literal, $after:ident,
        $kickstart:literal $(, $workbench:literal $(, $more:expr)?)?
    ) => {
        RecipeStep {
            name: concat!("apply_update_", $number),
            doc: concat!("Applies Update ", $number, "."),
            actions: &[
                RecipeAction::All($before),
                RecipeAction::Tree(RecipeMedium::Archive(&$archive), "Workbench", "", Need::Required),
                RecipeAction::Tree(RecipeMedium::Archive(&$archive), "Kickstart", "Kickstart", Need::Required),
                RecipeAction::Tree(RecipeMedium::Archive(&$archive), $kickstart, "Kickstart", Need::Required),
                $(RecipeAction::Tree(RecipeMedium::Archive(&$archive), $workbench, "", Need::Required),)?
                RecipeAction::Tree(RecipeMedium::Archive(&$archive), $mui, "", Need::Expected),
                $($($more,)?)?
                RecipeAction::All($after),
                RecipeAction::All(AFTER_EACH),
            ],
        }
    };
}
pub(super) use update;

const ZLIB_LINK_NAMES: &[&str] = &["libz.so", "libz.so.1", "libz.so.1.2"];
/// The links to the versions of zlib and libpng that Updates 1 and 2 use.
const ZLIB_AND_PNG_LINKS: RecipeAction = RecipeAction::All(&[
    Links("SObjs", ZLIB_LINK_NAMES, "libz.so.1.2.3"),
    Links("SObjs", &["libpng.so"], "libpng12.so"),
]);

/// `BEFORE_N` and `AFTER_N` are the actions before and after the files of Update N are copied.
pub const AFTER_1: &[RecipeAction] = &[
    AddModules(&["Kickstart/mounter.library"], "Update 1"),
    ZLIB_AND_PNG_LINKS,
    Links("SObjs", &["libbz2.so", "libbz2.so.1.0"], "libbz2.so.1.0.4"),
    Links("SObjs", &["libfontconfig.so"], "libfontconfig.so.2.12.1"),
    Links("SObjs", &["libharfbuzz.so"], "libharfbuzz.so.0.9.28"),
];

pub const BEFORE_2: &[RecipeAction] =
    &[Backup("S/Startup-Sequence", "S/Startup-Sequence-preUpd2"), Backup(KICKLAYOUT, "Kickstart/Kicklayout-preUpd2")];

pub const AFTER_2: &[RecipeAction] = &[ZLIB_AND_PNG_LINKS];

pub const AFTER_3: &[RecipeAction] = &[IfInstalled(
    "SObjs/libz.so.1.2.13",
    &[Links("SObjs", ZLIB_LINK_NAMES, "libz.so.1.2.13"), Delete("SObjs/libz.so.1.2.3"), Delete("SObjs/libz.so.1.2.11")],
)];

/// The actions after every update. The archives spell three names with underscores where the disc has spaces.
pub const AFTER_EACH: &[RecipeAction] = &[
    Move("Utilities/Installation_Utility", "Utilities/Installation Utility"),
    Move("System/Media_Toolbox", "System/Media Toolbox"),
    Move("System/Media_Toolbox.info", "System/Media Toolbox.info"),
    Delete("Utilities/CatComp"),
];
