//! A font of 5 by 7 pixels for Latin-1, with two rows above for an accent and one below for a cedilla.

/// The width of a character cell, including the gap to the next.
pub(super) const WIDTH: i32 = 6;
pub(super) const HEIGHT: i32 = 11;

// Each glyph is seven rows. Each row is one digit in base 32, whose highest bit is the leftmost pixel.
const FROM_SPACE: &str = "\
    0000000 4444404 AA00000 AAVAVAA 4FKE5U4 PP248JJ CIK8LID 4480000 2488842 8422248 04LEL40 044V440 0000448 000V000 \
    00000CC 11248GG EHJLPHE 4C4444E EH168GV U11E11U 26AIV22 VGU11HE 68GUHHE V124888 EHHEHHE EHHF12C 0CC0CC0 0CC0C48 \
    248G842 00V0V00 8421248 EH12404 EHNLNGE 4AHHVHH UHHUHHU EHGGGHE UHHHHHU VGGUGGV VGGUGGG EHGNHHF HHHVHHH E44444E \
    72222IC HIKOKIH GGGGGGV HRLLHHH HPPLJJH EHHHHHE UHHUGGG EHHHLID UHHUKIH FGGE11U V444444 HHHHHHE HHHHAA4 HHHLLRH \
    HHA4AHH HHA4444 V1248GV E88888E GG84211 E22222E 4AH0000 000000V 8420000 00E1FHF GGUHHHU 00FGGGF 11FHHHF 00EHVGE \
    698S888 00FHF1E GGUHHHH 40C444E 20622IC GGIKOKI C44444E 00QLLLL 00UHHHH 00EHHHE 00UHUGG 00FHF11 00MPGGG 00FGE1U \
    88S8896 00HHHHF 00HHHA4 00HHLLA 00HA4AH 00HHF1E 00V248V 3448443 4444444 O44244O 008L200";
const FROM_NO_BREAK_SPACE: &str = "\
    00000HV 4044444 4FKKKF4 698S89V 0HEAEH0 HA4V4V4 4440444 FGEHE1U A000000 EHNPNHE E2EAE0E 05AKA50 000V100 000E000 \
    EHTTRHE V000000 4A40000 44V440V C248E00 C242C00 2480000 00IIITG FTTD555 000CC00 000042C 4C44E00 EAAE0E0 0KA5AK0 \
    GGI4B31 GGI4J27 O8Q4B31 4048GHE";
/// The characters from 0xC0 on that are not an ASCII letter with an accent.
const LETTERS: [(char, &str); 11] = [
    ('Æ', "FKKVKKN"),
    ('Ð', "E99T99E"),
    ('×', "0HA4AH0"),
    ('Ø', "FJJLPPU"),
    ('Þ', "GUHHHUG"),
    ('ß', "CIIKIHM"),
    ('æ', "00Q5FKB"),
    ('ð', "A4AFHHE"),
    ('÷', "040V040"),
    ('ø', "00FJLPU"),
    ('þ', "GGUHUGG"),
];
/// Each accent: its two rows above and one row below, the letters that have it, and the same letters without it.
const ACCENTS: [([u8; 3], &str, &str); 7] = [
    ([8, 4, 0], "ÀÈÌÒÙàèìòù", "AEIOUaeiou"),
    ([2, 4, 0], "ÁÉÍÓÚÝáéíóúý", "AEIOUYaeiouy"),
    ([4, 10, 0], "ÂÊÎÔÛâêîôû", "AEIOUaeiou"),
    ([13, 22, 0], "ÃÑÕãñõ", "ANOano"),
    ([10, 0, 0], "ÄËÏÖÜäëïöüÿ", "AEIOUaeiouy"),
    ([14, 10, 0], "Åå", "Aa"),
    ([0, 0, 12], "Çç", "Cc"),
];
const UNPRINTABLE: &str = "VHHHHHV";

pub(crate) fn text_width(text: &[u8]) -> i32 {
    text.len() as i32 * WIDTH
}

/// The rows of a character from top to bottom, in the low five bits of each byte.
pub(super) fn glyph(character: u8) -> [u8; 10] {
    let wanted = char::from(character);
    let accented = ACCENTS.iter().find_map(|(marks, letters, bases)| {
        letters.chars().zip(bases.bytes()).find(|(letter, _)| *letter == wanted).map(|(_, base)| (*marks, base))
    });
    let ([top, second, bottom], base) = accented.unwrap_or(([0; 3], character));
    let digits = match base {
        0x20..=0x7E => FROM_SPACE.split(' ').nth(usize::from(base - 0x20)),
        0xA0..=0xBF => FROM_NO_BREAK_SPACE.split(' ').nth(usize::from(base - 0xA0)),
        _ => LETTERS.iter().find(|(letter, _)| *letter == wanted).map(|(_, digits)| *digits),
    };
    let mut rows = [top, second, 0, 0, 0, 0, 0, 0, 0, bottom];
    for (row, digit) in rows[2..].iter_mut().zip(digits.unwrap_or(UNPRINTABLE).chars()) {
        *row = digit.to_digit(32).unwrap_or(0) as u8;
    }
    rows
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_characters_look_alike() {
        let mut seen = std::collections::HashMap::new();
        for character in (0x20..=0x7F).chain(0xA0..=0xFF) {
            assert_eq!(seen.insert(super::glyph(character), character), None, "{character:#x}");
        }
    }
}
