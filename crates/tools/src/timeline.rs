//! Draws traces one above another on one time axis, as SVG on stdout:
//! `timeline LABEL TRACE.json [LABEL TRACE.json]...`

use std::fmt::Write;

use tools::trace::{self, Event};

const WIDTH: f64 = 900.0;
const LEFT: f64 = 40.0;
const PLOT: f64 = WIDTH - LEFT - 24.0;
const ROW: f64 = 9.0;
const PANEL_HEAD: f64 = 44.0;
const INK: &str = "#24292f";

/// Later classes are drawn over earlier ones.
const CLASSES: [(&str, &str); 4] = [
    ("preparation", "#b8c0c8"),
    ("ordinary", "#5b9bd5"),
    ("giant", "#f0a13c"),
    ("heavy", "#c8452f"),
];

fn main() -> tools::Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (pairs @ [_, ..], []) = arguments.as_chunks::<2>() else {
        return Err("usage: timeline LABEL TRACE.json [LABEL TRACE.json]...".into());
    };
    let mut panels = Vec::new();
    for [label, path] in pairs {
        panels.push((label, trace::read(path)?));
    }
    let events = || panels.iter().flat_map(|(_, events)| events);
    let end = events()
        .map(|event| event.ts + event.dur)
        .fold(1.0, f64::max);
    let rows = events().map(|event| event.tid).max().unwrap_or(1);

    let (mut body, mut top) = (String::new(), 8.0);
    for (label, events) in &panels {
        panel(&mut body, label, events, top, rows, end)?;
        top += PANEL_HEAD + rows as f64 * ROW + 10.0;
    }
    axis(&mut body, top, end)?;
    let used = CLASSES
        .iter()
        .filter(|(class, _)| events().any(|event| event.cat == *class));
    for (index, (class, colour)) in used.enumerate() {
        let (x, y) = (LEFT + 110.0 * index as f64, top + 28.0);
        writeln!(
            body,
            r#"<rect x="{x}" y="{y}" width="14" height="10" fill="{colour}"/>"#
        )?;
        writeln!(
            body,
            r#"<text x="{}" y="{}">{class}</text>"#,
            x + 19.0,
            y + 9.0
        )?;
    }
    let height = top + 50.0;
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12" fill="{INK}">"#
    );
    println!("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{body}</svg>");
    Ok(())
}

fn panel(
    svg: &mut String,
    label: &str,
    events: &[Event],
    top: f64,
    rows: usize,
    end: f64,
) -> std::fmt::Result {
    let x_of = |micros: f64| LEFT + micros / end * PLOT;
    let (plot_top, height) = (top + PANEL_HEAD, rows as f64 * ROW);
    writeln!(
        svg,
        r#"<text x="{LEFT}" y="{}" font-size="14" font-weight="bold">{}</text>"#,
        top + 16.0,
        escape(label)
    )?;
    writeln!(
        svg,
        r##"<rect x="{LEFT}" y="{plot_top}" width="{PLOT}" height="{height}" fill="#f4f6f8"/>"##
    )?;
    writeln!(
        svg,
        r#"<text transform="translate({} {}) rotate(-90)" text-anchor="middle">workers</text>"#,
        LEFT - 10.0,
        plot_top + height / 2.0
    )?;

    for (class, colour) in CLASSES {
        let spans = events
            .iter()
            .filter(|event| event.ph == "X" && event.cat == class);
        let bars = merged(
            spans
                .map(|span| (span.tid, x_of(span.ts), x_of(span.ts + span.dur)))
                .collect(),
        );
        write!(
            svg,
            r#"<path fill="none" stroke="{colour}" stroke-width="{}" d=""#,
            ROW - 2.0
        )?;
        for (row, from, to) in bars {
            // A gap shows where one long task ends and the next begins.
            let length = (to - from - 0.7).max(0.4);
            write!(
                svg,
                "M{from:.1} {}h{length:.1}",
                plot_top + (row as f64 - 0.5) * ROW
            )?;
        }
        writeln!(svg, r#""/>"#)?;
    }

    let marks: Vec<_> = events.iter().filter(|event| event.ph == "i").collect();
    // Marks that would overlap share a line and a label.
    for together in marks.chunk_by(|a, b| x_of(b.ts) - x_of(a.ts) < 3.0) {
        let names: Vec<_> = together.iter().map(|mark| escape(&mark.name)).collect();
        let (x, seconds) = (x_of(together[0].ts), together[0].ts / 1e6);
        let (anchor, shift) = if x > WIDTH * 0.7 {
            ("end", -5.0)
        } else {
            ("start", 5.0)
        };
        let decimals = usize::from(seconds < 20.0);
        writeln!(
            svg,
            r#"<path d="M{x:.1} {}v{}" stroke="{INK}" stroke-width="1.5"/>"#,
            plot_top - 18.0,
            height + 18.0
        )?;
        writeln!(
            svg,
            r#"<text x="{:.1}" y="{}" text-anchor="{anchor}">{} at {seconds:.decimals$} s</text>"#,
            x + shift,
            plot_top - 6.0,
            names.join(" and ")
        )?;
    }
    Ok(())
}

/// Joins neighbours in a row that are too short to tell apart.
fn merged(mut bars: Vec<(usize, f64, f64)>) -> Vec<(usize, f64, f64)> {
    bars.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    bars.dedup_by(|next, kept| {
        let joins = next.0 == kept.0 && next.1 - kept.2 < 1.0 && next.2 - next.1 < 6.0;
        if joins {
            kept.2 = kept.2.max(next.2);
        }
        joins
    });
    bars
}

fn axis(svg: &mut String, top: f64, end: f64) -> std::fmt::Result {
    let seconds = end / 1e6;
    let decade = 10f64.powf((seconds / 10.0).log10().floor());
    let step = [1.0, 2.0, 5.0]
        .map(|times| times * decade)
        .into_iter()
        .find(|step| seconds / step <= 10.0)
        .unwrap_or(10.0 * decade);
    for tick in 0..=(seconds / step) as u32 {
        let at = f64::from(tick) * step;
        let x = LEFT + at / seconds * PLOT;
        writeln!(
            svg,
            r#"<path d="M{x:.1} {}v5" stroke="{INK}"/>"#,
            top - 10.0
        )?;
        writeln!(
            svg,
            r#"<text x="{x:.1}" y="{}" text-anchor="middle">{} s</text>"#,
            top + 9.0,
            at as f32
        )?;
    }
    Ok(())
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}
