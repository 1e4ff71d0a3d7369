//! The looks of a terminal's cell, as a style that a page can apply.

use avt::{Color, Pen};

type Rgb = [f64; 3];

const BACKGROUND: Rgb = [17.0, 22.0, 28.0];
const FOREGROUND: Rgb = [221.0, 227.0, 234.0];
const PALETTE: [u32; 16] = [
    0x11161c, 0xff8f86, 0x63cc8d, 0xe9b653, 0x82b3ff, 0xd6a1f2, 0x6fd3dc, 0xdde3ea, 0x8893a0, 0xffb0a9,
    0x8fe3b0, 0xf5d08a, 0xa9cbff, 0xe6c3f8, 0x9ce5eb, 0xffffff,
];
/// A little over what WCAG asks of text. So no program can print something that a reader would not see.
const LEAST_CONTRAST: f64 = 4.55;

fn rgb(colour: Color) -> Rgb {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    let channels = match colour {
        Color::RGB(own) => [own.r, own.g, own.b],
        Color::Indexed(number @ 232..) => [8 + 10 * (number - 232); 3],
        Color::Indexed(number @ 16..) => [36, 6, 1].map(|place| level((number - 16) / place % 6)),
        Color::Indexed(number) => {
            let [_, channels @ ..] = PALETTE.get(usize::from(number)).unwrap_or(&0).to_be_bytes();
            channels
        }
    };
    channels.map(f64::from)
}

fn contrast(one: Rgb, other: Rgb) -> f64 {
    let linear = |channel: f64| match channel / 255.0 {
        share @ ..0.04045 => share / 12.92,
        share => ((share + 0.055) / 1.055).powf(2.4),
    };
    let [one, other] = [one, other]
        .map(|colour| colour.map(linear))
        .map(|[red, green, blue]| 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05);
    one.max(other) / one.min(other)
}

fn mixed([red, green, blue]: Rgb, other: Rgb, share: f64) -> Rgb {
    [(red, other[0]), (green, other[1]), (blue, other[2])]
        .map(|(from, to)| (from + (to - from) * share).round())
}

/// The nearest to `text` that can be read on `ground`.
fn readable(text: Rgb, ground: Rgb) -> Rgb {
    let (white, black) = ([255.0; 3], [0.0; 3]);
    let end = if contrast(white, ground) > contrast(black, ground) { white } else { black };
    let mut steps = (0..10).map(|step| mixed(text, end, f64::from(step) / 10.0));
    steps.find(|own| contrast(*own, ground) >= LEAST_CONTRAST).unwrap_or(end)
}

/// Declarations of CSS, made of numbers and fixed words alone.
pub(super) fn style(pen: &Pen) -> String {
    let own = (pen.foreground().map_or(FOREGROUND, rgb), pen.background().map_or(BACKGROUND, rgb));
    let (text, ground) = if pen.is_inverse() { (own.1, own.0) } else { own };
    let text = readable(mixed(text, ground, if pen.is_faint() { 0.4 } else { 0.0 }), ground);
    let declared = |name, [red, green, blue]: Rgb| format!("{name}:rgb({red} {green} {blue});");
    let all = [
        (text != FOREGROUND, declared("color", text)),
        (ground != BACKGROUND, declared("background", ground)),
        (pen.is_bold(), "font-weight:700;".to_owned()),
        (pen.is_italic(), "font-style:italic;".to_owned()),
        (pen.is_underline(), "text-decoration:underline;".to_owned()),
        (pen.is_strikethrough(), "text-decoration:line-through;".to_owned()),
    ];
    all.into_iter().filter(|(holds, _)| *holds).map(|(_, declaration)| declaration).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_colour_can_be_read_on_each_other() {
        let all = || (0..=255).map(|number| rgb(Color::Indexed(number)));
        for (text, ground) in all().flat_map(|text| all().map(move |ground| (text, ground))) {
            assert!(contrast(readable(text, ground), ground) >= 4.5, "{text:?} on {ground:?}");
        }
        assert_eq!(readable(FOREGROUND, BACKGROUND), FOREGROUND);
        assert_eq!(rgb(Color::Indexed(208)), [255.0, 135.0, 0.0]);
    }
}
