//! Every method as a command for ARexx scripts and the Shell.
//!
//! A worker parses the line into JSON parameters, which `protocol::json` encodes as the method's request. The hub then
//! admits it like any other call.

mod answer;
mod content;
mod event;
mod help;
pub(crate) mod line;
pub(crate) mod reference;
mod relative;
mod results;
pub(crate) mod shell;
mod template;
pub(crate) mod terms;
pub(crate) mod words;

use alloc::boxed::Box;
use alloc::sync::Arc;

use protocol::{MethodInfo, Result, json};

use self::answer::CommandAnswer;
use self::content::CommandContent;
use self::line::{CommandOptions, ParsedCommand};
use crate::platform::Command;
use crate::runtime::log;
use crate::runtime::worker::{Body, Context, Finish, Prepared};
use crate::services::peers;

pub(crate) use answer::{conclude, fail};
pub(crate) use event::start_for_events;
pub use reference::reference;

/// Parses a command. Returns [`Finish::Command`] for the hub to admit, or else the final outcome: the help text or an
/// error.
pub(crate) fn prepare(command: Arc<dyn Command>) -> Finish {
    let prepared = line::parse(command.line()).and_then(|parsed| match parsed {
        ParsedCommand::Help { topic, options } => help::answer(CommandAnswer::new(command, options), topic.as_deref()),
        ParsedCommand::Call { method, parameters, options } => {
            let request = json::to_message(method.request, &parameters)?;
            let confirmed = options.confirmed;
            let mut object = log::object::of_request(method, &request);
            if let Some(peer) = &options.peer {
                object.extend([" on the peer ", peer]);
            }
            let body: Body = Box::new(move |context| {
                run(context, command, method, request, options).unwrap_or_else(|error| Finish::failure(&error))
            });
            Ok(Finish::Command(Box::new(Prepared { method, confirmed, object, body })))
        }
    });
    prepared.unwrap_or_else(|error| Finish::failure(&error))
}

/// Opens the command's stream, if it has one, and runs the method here or on a peer.
fn run(
    context: &mut Context<'_>,
    command: Arc<dyn Command>,
    method: &'static MethodInfo,
    request: alloc::vec::Vec<u8>,
    mut options: CommandOptions,
) -> Result<Finish> {
    if let Some(content) = CommandContent::open(context, method, &mut options)? {
        context.content = Some(Box::new(content));
    }
    let finish = match &options.peer {
        Some(peer) => peers::forward(context, peer, method, request, options.confirmed),
        None => context.run_method(method.number, &request),
    };
    Ok(then_answer(context, finish, method, CommandAnswer::new(command, options)))
}

/// Turns the method's outcome into the command's answer. If the method waits, this is repeated when it resumes.
fn then_answer(
    context: &mut Context<'_>,
    finish: Finish,
    method: &'static MethodInfo,
    answer: CommandAnswer,
) -> Finish {
    match finish {
        Finish::Wait { awaited, timeout_ms, then } => {
            let then: Body = Box::new(move |context| {
                let finish = then(context);
                then_answer(context, finish, method, answer)
            });
            Finish::Wait { awaited, timeout_ms, then }
        }
        Finish::Outcome(outcome) if outcome.first() == Some(&answer::SUCCEEDED) => {
            context.leave_queue();
            let content = match context.content.take() {
                Some(stream) => stream.close(context),
                None => Ok(None),
            };
            let answered = content.and_then(|content| answer.with_reply(context, method.reply, &outcome[1..], content));
            answered.unwrap_or_else(|error| Finish::failure(&error))
        }
        other => other,
    }
}
