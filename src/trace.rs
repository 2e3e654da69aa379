//! A timeline in the Trace Event format, which Perfetto opens: a row for each worker.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::policy::{Attempt, Class, Task, Time, Urgency, Wait, Work};

/// Later tasks are left out, so that a forgotten switch cannot fill a player's memory.
const MAX_SPANS: usize = 1_000_000;

struct Span {
    task: Task,
    name: Box<str>,
    start: Time,
    end: Option<(Time, &'static str)>,
}

#[derive(Clone, Copy)]
pub(crate) struct SpanId(usize);

#[derive(Default)]
pub(crate) struct Trace {
    spans: Vec<Span>,
    marks: Vec<(&'static str, Time)>,
}

impl Trace {
    pub const HAND_OFF: &str = "hand-off";
    pub const FIRST_FRAME: &str = "first frame";

    pub fn begin(&mut self, task: Task, name: String, start: Time) -> SpanId {
        let id = SpanId(self.spans.len());
        if id.0 < MAX_SPANS {
            self.spans.push(Span {
                task,
                name: name.into(),
                start,
                end: None,
            });
            if id.0 + 1 == MAX_SPANS {
                self.mark("the trace is full", start);
            }
        }
        id
    }

    pub fn end(&mut self, id: SpanId, end: Time, result: &'static str) {
        if let Some(span) = self.spans.get_mut(id.0) {
            span.end = Some((end, result));
        }
    }

    pub fn mark(&mut self, name: &'static str, at: Time) {
        self.marks.push((name, at));
    }

    /// Tasks that have not ended are drawn up to `now`.
    pub fn save(&self, path: &Path, now: Time) -> io::Result<()> {
        let micros = |time: Time| time.as_nanos() as f64 / 1e3;
        let workers = self
            .spans
            .iter()
            .map(|span| span.task.worker + 1)
            .max()
            .unwrap_or(0);
        let mut file = BufWriter::with_capacity(256 << 10, File::create(path)?);
        file.write_all(br#"{"displayTimeUnit":"ms","traceEvents":"#)?;
        // The events are streamed, since a million of them would take hundreds of megabytes.
        let mut serializer = serde_json::Serializer::new(&mut file);
        let mut events = serializer.serialize_seq(None)?;
        for worker in 0..workers {
            events.serialize_element(
                &json!({"ph": "M", "pid": 1, "tid": worker + 1, "name": "thread_name",
                           "args": {"name": format!("worker {worker}")}}),
            )?;
        }
        for &(name, at) in &self.marks {
            events.serialize_element(
                &json!({"ph": "i", "s": "g", "pid": 1, "tid": 1, "name": name, "ts": micros(at)}),
            )?;
        }
        for span in &self.spans {
            let (task, (end, result)) = (&span.task, span.end.unwrap_or((now, "unfinished")));
            events.serialize_element(&SpanEvent {
                ph: "X",
                pid: 1,
                tid: task.worker + 1,
                name: &span.name,
                cat: class(task),
                ts: micros(span.start),
                dur: micros(end.saturating_sub(span.start)),
                args: Details {
                    class: class(task),
                    waited_for: wait(task.waited_for),
                    asked_by: asker(task.urgency),
                    r#try: attempt(task.attempt),
                    result,
                },
            })?;
        }
        events.end()?;
        file.write_all(b"}\n")?;
        file.flush()
    }
}

/// Typed, since a `Value` for each span took most of the time to save.
#[derive(Serialize)]
struct SpanEvent<'a> {
    ph: &'static str,
    pid: u32,
    tid: usize,
    name: &'a str,
    cat: &'static str,
    ts: f64,
    dur: f64,
    args: Details,
}

#[derive(Serialize)]
struct Details {
    class: &'static str,
    waited_for: &'static str,
    asked_by: &'static str,
    r#try: &'static str,
    result: &'static str,
}

fn class(task: &Task) -> &'static str {
    match (task.work, task.class) {
        (Work::Prepare(_), _) => "preparation",
        (_, Class::Ordinary) => "ordinary",
        (_, Class::Giant) => "giant",
        (_, Class::Heavy) => "heavy",
    }
}

fn wait(wait: Wait) -> &'static str {
    match wait {
        Wait::Worker => "a free worker",
        Wait::HandOff => "the title's pipelines",
        Wait::FirstFrame => "the first frame",
        Wait::GiantBound => "the giant bound",
        Wait::OtherGiants => "other giants to end",
        Wait::Memory => "memory",
        Wait::Dispatch => "a blocked dispatch",
        Wait::Quiet => "everything else to end",
    }
}

fn asker(urgency: Urgency) -> &'static str {
    match urgency {
        Urgency::Nobody => "nobody",
        Urgency::Draw => "draw",
        Urgency::Dispatch => "dispatch",
    }
}

fn attempt(attempt: Attempt) -> &'static str {
    match attempt {
        Attempt::First => "first",
        Attempt::Again => "at once",
        Attempt::Alone => "alone",
        Attempt::ByItself => "by itself",
    }
}
