//! A frame's contents. Text, bars, stars and planets are all lines with round ends.

use ash::vk;

/// The canvas is scaled to fit the window. `shape.vert` has the same size.
pub const SIZE: [f32; 2] = [960.0, 540.0];

pub type Point = [f32; 2];

/// As the shaders declare it.
#[repr(C, align(16))]
#[derive(Clone, Copy)]
pub struct Shape {
    from: Point,
    to: Point,
    color: [f32; 4],
    radius: f32,
    seconds: f32,
}

/// `0xRRGGBB`, and opacity.
#[derive(Clone, Copy)]
pub struct Color(pub u32, pub f32);

#[derive(Default)]
pub struct Canvas {
    pub shapes: Vec<Shape>,
    /// Each pipeline draws from this shape up to the next pipeline's.
    pub draws: Vec<(vk::Pipeline, usize)>,
    /// A compute pipeline that runs first, and its workgroups.
    pub dispatch: Option<(vk::Pipeline, u32)>,
    /// The time that shaders animate by.
    pub seconds: f32,
}

impl Canvas {
    pub fn bind(&mut self, pipeline: vk::Pipeline) {
        self.draws.push((pipeline, self.shapes.len()));
    }

    pub fn line(&mut self, from: Point, to: Point, radius: f32, Color(rgb, opacity): Color) {
        let [_, red, green, blue] = rgb.to_be_bytes().map(|byte| f32::from(byte) / 255.0);
        self.shapes.push(Shape {
            from,
            to,
            color: [red, green, blue, opacity],
            radius,
            seconds: self.seconds,
        });
    }

    pub fn disc(&mut self, center: Point, radius: f32, color: Color) {
        self.line(center, center, radius, color);
    }

    /// Capitals `height` high, from their top left corner.
    pub fn text(&mut self, [left, top]: Point, height: f32, color: Color, text: &str) {
        let unit = height / 6.0;
        for (column, letter) in text.chars().enumerate() {
            let left = left + column as f32 * height;
            let point = |digits: &[u8]| {
                let [x, y] = [0, 1].map(|axis| f32::from(digits[axis] - b'0') * unit);
                [left + x, top + y]
            };
            for stroke in strokes(letter.to_ascii_uppercase()).split(' ') {
                for ends in stroke.as_bytes().windows(4).step_by(2) {
                    self.line(point(ends), point(&ends[2..]), 0.25 + height / 18.0, color);
                }
            }
        }
    }

    pub fn centered(&mut self, [x, top]: Point, height: f32, color: Color, text: &str) {
        let width = (text.len() as f32 - 1.0 / 3.0) * height;
        self.text([x - width / 2.0, top], height, color, text);
    }
}

/// A letter's strokes, each a run of x and y digits on a grid 4 wide and 6 high.
fn strokes(letter: char) -> &'static str {
    const LETTERS: &str = "0602204246 0444,003041423303 334445360600,4130100105163645,\
        00304145360600,40000646 0333,400006 0333,41301001051636454323,0006 4046 0343,\
        1030 2026 1636,4045361605,0006 4013 031346,000646,0600234046,06004640,\
        103041453616050110,06003041423303,103041453616050110 2446,06003041423303 2346,\
        413010010213334445361605,0040 2026,000516364540,002640,0006234640,0046 4006,002340 2326,\
        00400646";
    const DIGITS: &str = "103041453616050110 3214,112026 1636,01103041420646,\
        01103041423323 334445361605,36300444,400002324345361605,30100105163645443303,004016,\
        13020110304142331304051636454433,16364541301001021343";
    let nth = |table: &'static str, first| table.split(',').nth(letter as usize - first as usize);
    match letter {
        'A'..='Z' => nth(LETTERS, 'A').unwrap_or_default(),
        '0'..='9' => nth(DIGITS, '0').unwrap_or_default(),
        '.' => "2626",
        '-' => "1333",
        _ => "",
    }
}
