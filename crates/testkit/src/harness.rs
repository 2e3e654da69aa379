//! Runs the command in a folder of its own, on archives made for the test.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output};

use ash::vk;
use serde_json::Value;
use tempfile::TempDir;
use vk_precompile::archive::Writer;
use vk_precompile::description::{
    Binding, Description, Graphics, PipelineLayout, Program, SetLayout, Stage,
};

use vk_precompile::generate::Shader;

/// The environment that turns the validation layer on, and what its errors start with in the log.
pub const VALIDATION: (&str, &str) = ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
pub const VALIDATION_ERROR: &str = "Vulkan reports";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn archive<'a>(&self, name: &str, pipelines: impl IntoIterator<Item = &'a Description>) {
        let mut writer = Writer::append(self.path(name)).unwrap();
        for pipeline in pipelines {
            writer.write(pipeline).unwrap();
        }
        writer.sync().unwrap();
    }

    /// The command with these arguments, split at spaces. It leaves no cache in the user's home.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(crate::test_folder().with_file_name("vk-precompile"));
        command
            .args(arguments.split_whitespace())
            .current_dir(&self.0);
        command.env("MESA_SHADER_CACHE_DISABLE", "true");
        // A loaded machine must not add warnings.
        command.envs([
            ("RX_VK_SLOW_COMPILE_S", "0"),
            ("RX_VK_PRECOMPILE_STALL_S", "0"),
        ]);
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        Ran::of(&mut self.command(arguments))
    }

    pub fn run_with(&self, env: &[(&str, impl AsRef<OsStr>)], arguments: &str) -> Ran {
        Ran::of(
            self.command(arguments)
                .envs(env.iter().map(|(name, value)| (name, value))),
        )
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// All of stdout as one object, after an exit with this status.
    #[track_caller]
    pub fn json(&self, code: i32) -> Value {
        assert_eq!(self.code, Some(code), "{}", self.stderr);
        Value::Object(serde_json::from_str(&self.stdout).unwrap())
    }

    /// A replay's `built`, `failed` and `unsupported`, once they agree with the rest of its result.
    #[track_caller]
    pub fn tally(&self) -> [u64; 3] {
        let json: Value = serde_json::from_str(&self.stdout).expect(&self.stderr);
        let tally = ["built", "failed", "unsupported"].map(|member| json[member].as_u64().unwrap());
        assert_eq!(self.code, Some(i32::from(tally[1] > 0)), "{}", self.stderr);
        assert_eq!(json["pipelines"], tally.iter().sum::<u64>());
        assert!(json["retried"].is_u64());
        assert!(json["handoff_s"].as_f64().unwrap() <= json["total_s"].as_f64().unwrap());
        tally
    }

    pub fn logged(&self, text: &str) -> Vec<&str> {
        self.stderr
            .lines()
            .filter(|line| line.contains(text))
            .collect()
    }
}

pub fn layout() -> PipelineLayout {
    let buffer = Binding::new(
        0,
        vk::DescriptorType::STORAGE_BUFFER,
        vk::ShaderStageFlags::COMPUTE,
    );
    PipelineLayout::new([SetLayout::new([buffer])])
}

pub fn compute(shader: Shader) -> Description {
    Description::compute(Program::new(shader.spirv()), layout())
}

pub fn small(seed: u64) -> Description {
    compute(Shader::compute(seed, 500))
}

pub fn graphics(seed: u64) -> Description {
    let program = |shader: Shader| Program::new(shader.spirv());
    let stages = [
        Stage::vertex(program(Shader::vertex(seed, 500))),
        Stage::fragment(program(Shader::fragment(seed, 500))),
    ];
    Description::graphics(
        stages,
        PipelineLayout::default(),
        Graphics::rendering(&[vk::Format::R8G8B8A8_UNORM]),
    )
}

/// What the log and the trace call a pipeline of an archive that this crate wrote.
pub fn name(pipeline: &Description) -> String {
    format!("{:016x}", pipeline.key())
}
