//! The tools that ask the controller one fixed question.

use fleet_client::tool::{HostTool, Tool, ToolContext};
use protocol::methods::Traits;
use protocol::{Result, record};

use super::{ControllerReply, answer, controller};

/// Declares one tool per row: its request type, title, controller command and description.
macro_rules! queries {
    ($($name:ident $title:literal $command:literal $description:literal;)*) => {
        $(
            record! {
                pub struct $name {
                    /// Go ahead although the daemon does not answer. If the board is off, this wedges its controller.
                    force: bool = false,
                }
            }

            impl HostTool for $name {
                type Reply = ControllerReply;
                const TITLE: &str = $title;
                const DESCRIPTION: &str = concat!($description, " It is refused while the board may be off.");
                const TRAITS: Traits = Traits::WRITE.naming_target();
                const WRITING_PARAMETERS: &[&str] = &["force"];

                async fn run(self, call: ToolContext<'_>) -> Result<ControllerReply> {
                    answer(call, $command, &controller(call).await?.query($command, self.force).await?)
                }
            }
        )*

        pub fn tools() -> Vec<Tool> {
            vec![$(Tool::of::<$name>()),*]
        }
    };
}

queries! {
    Help "power.help" "help" "The commands of the board's controller, asked over its cable.";
    Identify "power.identify" "id" "The board's name and its controller's revisions, asked over its cable.";
    IdentifyDates "power.identify_dates" "id date" "The build dates of the controller and the CPLD, asked over its cable.";
    Sensors "power.sensors" "v" "Voltages and temperatures as the board's controller prints them, asked over its cable.";
}
