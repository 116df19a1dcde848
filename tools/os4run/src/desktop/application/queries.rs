//! What any process may ask application.library.

use crate::calls::{Call, Flow, Result, methods};
use crate::desktop::abi::*;
use crate::desktop::blocks::Owner;
use crate::memory::Request;
use crate::os::Os;
use crate::tags;

const LIST: &str = "application list";
const NAME: &str = "application's name";
const URL_IDENTIFIER: &str = "application's URL identifier";
const DESCRIPTION: &str = "application's description";
const FILE_NAME: &str = "application's file name";

methods! {
    116 GetApplicationAttrsA [WAITS] get_attributes;
    120 GetApplicationAttrs [WAITS VARARGS] get_attributes;
    140 GetApplicationList [WAITS] get_list;
    144 FreeApplicationList [] free_list;
}

/// Gives each application's strings an address, and frees those of any that has gone.
pub fn refresh_strings(os: &mut Os) -> Result<()> {
    let applications = &os.desktop.model.application_library().applications;
    os.desktop.applications.strings.rewrite(&mut os.memory, |out| {
        for it in applications {
            let optional =
                [(URL_IDENTIFIER, &it.url_identifier), (DESCRIPTION, &it.description), (FILE_NAME, &it.file_name)];
            let present = optional.into_iter().filter_map(|(kind, text)| Some((kind, text.as_ref()?)));
            for (kind, text) in present.chain([(NAME, &it.name)]) {
                out.buffer(Owner::lasting(it.id), kind, text, 0)?;
            }
        }
        Ok(())
    })
}

fn get_attributes(os: &mut Os, call: &Call) -> Result<Flow> {
    refresh_strings(os)?;
    let (id, state) = (call.args[0], &os.desktop.applications);
    let Some(application) = os.desktop.model.application_library().application(id) else { return Ok(Flow::Return(0)) };
    let text = |kind| state.strings.address(Owner::lasting(id), kind).unwrap_or(0);
    for item in tags::items(&os.memory, call.array(1))? {
        #[allow(non_upper_case_globals, reason = "the SDK's spelling")]
        let value = match item.tag {
            APPATTR_Port => state.registrations.iter().find(|it| it.id == id).map_or(0, |it| it.port.address),
            APPATTR_Name => text(NAME),
            APPATTR_URLIdentifier => text(URL_IDENTIFIER),
            APPATTR_Description => text(DESCRIPTION),
            APPATTR_FileName => text(FILE_NAME),
            APPATTR_Hidden => application.hidden.into(),
            APPATTR_AllowsBlanker => (!application.forbids_blanker).into(),
            tag => return tags::unknown(tag),
        };
        os.memory.set_word(item.data, value)?;
    }
    Ok(Flow::Return(1))
}

/// One block: the list, its nodes, then their names.
fn get_list(os: &mut Os, _: &Call) -> Result<Flow> {
    let applications = &os.desktop.model.application_library().applications;
    let names_offset = MinList::SIZE + applications.len() as u32 * ApplicationNode::SIZE;
    let names_size: usize = applications.iter().map(|application| application.name.len() + 1).sum();
    let list = os.memory.allocate(Request::zeroed(LIST, names_offset + names_size as u32))?;
    os.memory.new_list(list)?;
    let (mut node, mut name) = (list + MinList::SIZE, list + names_offset);
    for application in applications {
        os.memory.write(name, &application.name)?;
        os.memory.set_all(node, &[(ApplicationNode::appID, application.id), (ApplicationNode::name, name)])?;
        os.memory.add_tail(list, node)?;
        node += ApplicationNode::SIZE;
        name += application.name.len() as u32 + 1;
    }
    Ok(Flow::Return(list))
}

fn free_list(os: &mut Os, call: &Call) -> Result<Flow> {
    if call.args[0] != 0 {
        os.memory.free(call.args[0], LIST)?;
    }
    Ok(Flow::ReturnNothing)
}
