//! The `text` parameter, which gives a file's content as plain text instead of base64.

use fleet_client::link::{DaemonLink, Watcher};
use fleet_client::objects::from_object;
use fleet_client::tool::ToolContext;
use protocol::amiga::charset::Charset;
use protocol::json::Object;
use protocol::messages::fs::{Encoding, GetCharset, GetEncoding, Stat};
use protocol::{Error, ErrorCode, Method, Result, record};
use unicode_normalization::UnicodeNormalization;

record! {
    /// The parameters that give content as text.
    pub struct TextParameters {
        /// The content as text, instead of base64. CRLF becomes LF.
        text: Option<String> = None,
        /// Encoding of text. auto is the Amiga's character set, unless the file is UTF-8 already.
        encoding: Encoding = Encoding::AUTO,
    }
}

/// Removes `text` and `encoding` from the parameters, and returns the encoded text. `None` if there is no `text`.
pub async fn take_bytes(call: ToolContext<'_>, parameters: &mut Object) -> Result<Option<Vec<u8>>> {
    let mut text_parameters: Object =
        ["text", "encoding"].iter().filter_map(|name| parameters.shift_remove_entry(*name)).collect();
    protocol::json::normalize(<TextParameters as protocol::Record>::FIELDS, &mut text_parameters);
    let TextParameters { text: Some(text), mut encoding } = from_object(&text_parameters)? else { return Ok(None) };
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.is_ascii() {
        return Ok(Some(text.into()));
    }

    let (link, watcher) = (call.target()?.link().await?, call.watcher.quiet());
    if encoding == Encoding::AUTO {
        let path = parameters.get("path").and_then(|path| path.as_str()).unwrap_or_default();
        encoding = encoding_of(link, path, &watcher).await?;
    }
    if encoding == Encoding::UTF_8 {
        return Ok(Some(text.into()));
    }
    let hint = |error: Error| error.hint("Leave it out, or pass encoding: \"utf-8\" if the file is meant to be UTF-8");
    let charset = charset(link, encoding, &watcher).await?;
    charset.encode("text", &text.nfc().collect::<String>()).map(Some).map_err(hint)
}

/// Fetches the Amiga's character table for an encoding. A daemon too old to have tables treats every Amiga as Latin-1.
pub async fn charset(link: &DaemonLink, encoding: Encoding, watcher: &Watcher) -> Result<Charset> {
    match encoding {
        Encoding::LATIN_1 => Ok(Charset::LATIN_1),
        _ if link.has(GetCharset::INFO, watcher).await? => {
            Ok(link.call(&GetCharset { encoding }, watcher).await?.into())
        }
        Encoding::SYSTEM => Ok(Charset::LATIN_1),
        _ => Err(Error::new(ErrorCode::NOT_CAPABLE, format!("This daemon does not know {}", encoding.name()))
            .hint("Run `amiga-fleet-mcp upgrade`, or pass the bytes in content_b64")),
    }
}

/// Finds the encoding that text for this file should have. If it cannot, the error asks the caller to name one.
async fn encoding_of(link: &DaemonLink, path: &str, watcher: &Watcher) -> Result<Encoding> {
    const PASS_ENCODING_HINT: &str = "Pass encoding: \"system\" or \"utf-8\"";
    if link.has(GetEncoding::INFO, watcher).await? {
        return match link.call(&GetEncoding { path: path.into() }, watcher).await {
            Err(error) if error.code == ErrorCode::PROTECTED => Err(error.hint(PASS_ENCODING_HINT)),
            reply => Ok(reply?.encoding),
        };
    }
    // Other daemons cannot tell. A new file gets the system's set, and for an existing one the caller must choose.
    match link.call(&Stat { path: path.into() }, watcher).await {
        Ok(_) => {
            let message = format!("This daemon cannot tell whether {path} is UTF-8");
            Err(Error::new(ErrorCode::NOT_CAPABLE, message).about(path).hint(PASS_ENCODING_HINT))
        }
        Err(error) if error.code == ErrorCode::NOT_FOUND => Ok(Encoding::SYSTEM),
        Err(error) => Err(error),
    }
}
