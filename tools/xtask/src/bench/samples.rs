//! What the benches work on.

/// Bytes that do not pack.
pub fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

/// 1920 by 1080, with eight windows of text and one button that stays down.
pub fn desktop() -> String {
    let mut luck = fastrand::Rng::with_seed(1);
    let mut desktop = String::from("[[screens]]\npublic_name = 'Workbench'\ndepth = 32\nsize = [1920, 1080]\n");
    for number in 0..8 {
        let mut word = || (0..luck.usize(2..9)).map(|_| luck.lowercase()).collect::<String>();
        let lines: Vec<String> = (0..24).map(|_| (0..8).map(|_| word()).collect::<Vec<_>>().join(" ")).collect();
        let (left, top, body) = (20 + number % 4 * 470, 40 + number / 4 * 510, lines.join("\\n"));
        desktop += &format!(
            "[[screens.windows]]\ntitle = 'Window {number}'\nbox = [{left}, {top}, 460, 480]\nbody = \"{body}\"\n\
             gadgets = [{{ label = 'Button {number}', kind = 'toggle', box = [20, 440, 120, 24] }}]\n"
        );
    }
    desktop
}
