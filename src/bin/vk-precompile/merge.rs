//! `merge`: one list from several.

use std::path::PathBuf;

use serde_json::json;

use crate::output::{Outcome, Report};

#[derive(clap::Args)]
pub struct Merge {
    /// The list to write. If it exists, what it holds is kept. Times and the keys of closures go to
    /// OUT.keys.
    #[arg(value_name = "OUT.foz")]
    out: PathBuf,
    /// Archives, folders of them or .keys files, the most needed first.
    #[arg(value_name = "IN.foz", required = true)]
    inputs: Vec<PathBuf>,
}

impl Merge {
    pub fn run(self) -> Outcome {
        let pipelines = vk_precompile::merge_lists(&self.out, &self.inputs)?.pipelines;
        let line = format!("wrote {pipelines} pipelines to {:?}", self.out);
        Ok(Report::new(json!({"pipelines": pipelines}), vec![line]))
    }
}
