//! A small game in a window: a loading bar, a title, then planets that appear as their pipelines
//! arrive, while giants build behind them, and a second level with a bar of its own.
//! `pipelines.rs` holds the integration.

mod canvas;
mod game;
mod gpu;
mod pipelines;
mod recipe;
mod timing;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use ash::vk;
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::NamedKey;
use winit::window::{Window, WindowId};

use game::Game;
use gpu::Gpu;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

unsafe extern "C" {
    fn _exit(status: std::ffi::c_int) -> !;
}

const USAGE: &str = "usage: windowed [OPTION]...
  --no-scheduler    compile on the render thread
  --exit            quit after the second level
  --giants N        how many giants, from 0 to 4 (default 4)
  --giant-calls N   how costly each giant is, from 1 to 100 (default 10)
  --hold-frames N   with the scheduler, start each planet's and giant's compile N frames late";

/// Not every display has a vertical blank to wait for.
const FRAME_PERIOD: Duration = Duration::from_micros(16_667);

struct Options {
    scheduler: bool,
    exit: bool,
    giants: u32,
    giant_calls: u32,
    /// A frame that waited for a held compile would wait for ever, which makes this a test.
    hold_frames: u32,
}

impl Options {
    fn parse() -> Option<Self> {
        let mut options = Self {
            scheduler: true,
            exit: false,
            giants: 4,
            giant_calls: 10,
            hold_frames: 0,
        };
        let mut arguments = std::env::args().skip(1);
        while let Some(argument) = arguments.next() {
            let mut number = |least, most| {
                arguments
                    .next()?
                    .parse()
                    .ok()
                    .filter(|n| (least..=most).contains(n))
            };
            match argument.as_str() {
                "--no-scheduler" => options.scheduler = false,
                "--exit" => options.exit = true,
                "--giants" => options.giants = number(0, 4)?,
                "--giant-calls" => options.giant_calls = number(1, 100)?,
                "--hold-frames" => options.hold_frames = number(0, u32::MAX)?,
                _ => return None,
            }
        }
        Some(options)
    }
}

struct Running {
    game: Game,
    gpu: Gpu,
    window: Window,
    last_frame: Instant,
}

impl Running {
    fn new(events: &ActiveEventLoop, options: &Options) -> Result<Self> {
        let size = LogicalSize::<f32>::from(canvas::SIZE);
        let window = Window::default_attributes().with_title("vk-precompile");
        let window = events.create_window(window.with_inner_size(size))?;
        // SAFETY: `finish` destroys the surface before the window.
        let gpu = unsafe { Gpu::new(&window)? };
        let game = Game::new(&gpu, options)?;
        println!("device: {}", gpu.device.profile().device);
        println!("phase: {:?}", game.phase);
        Ok(Self {
            game,
            gpu,
            window,
            last_frame: Instant::now(),
        })
    }

    fn frame(&mut self) -> Result<()> {
        let (game, began) = (&mut self.game, Instant::now());
        let elapsed = began - std::mem::replace(&mut self.last_frame, began);
        let (phase, size) = (game.phase, self.window.inner_size());
        let canvas = game.frame(&self.gpu, elapsed.as_secs_f32())?;
        let presented = self.gpu.present(
            &canvas,
            vk::Extent2D {
                width: size.width,
                height: size.height,
            },
        )?;
        if presented && !game.phase.is_loading() {
            game.pipelines.presented();
            game.times.push(began.elapsed());
        }
        if game.phase != phase {
            println!("phase: {:?}", game.phase);
        }
        Ok(())
    }

    fn finish(self, status: u8) {
        let Self { game, gpu, .. } = self;
        let [(drawn, planets), (built, giants)] = game.tally();
        println!("planets drawn: {drawn} of {planets}");
        println!("giants built: {built} of {giants}");
        println!("draws skipped in the second level: {}", game.moons_skipped);
        println!(
            "compiles inside a frame: {}",
            game.pipelines.compiled_in_frames
        );
        println!(
            "dispatches that waited: {}",
            game.pipelines.dispatches_waited
        );
        println!("{}: {}", game.mode, game.times.summary());
        // SAFETY: the queue is idle between frames.
        unsafe {
            if !game.pipelines.shut_down() {
                // A giant is still in the driver, so the exit handlers of drivers and layers must not run.
                _exit(status.into());
            }
            gpu.destroy();
        }
    }
}

struct App {
    options: Options,
    running: Option<Running>,
    status: u8,
}

impl App {
    fn fail(&mut self, error: impl std::fmt::Display) {
        eprintln!("windowed: {error}");
        self.status = 1;
    }
}

impl ApplicationHandler for App {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.running.is_none() {
            match Running::new(events, &self.options) {
                Ok(running) => self.running = Some(running),
                Err(error) => {
                    self.fail(error);
                    events.exit();
                }
            }
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(running) = &mut self.running else {
            return;
        };
        match event {
            WindowEvent::CloseRequested => events.exit(),
            WindowEvent::KeyboardInput { event, .. } if event.logical_key == NamedKey::Escape => {
                events.exit()
            }
            WindowEvent::RedrawRequested if !events.exiting() => {
                let outcome = running.frame();
                if outcome.is_err() || (running.game.is_over() && self.options.exit) {
                    events.exit();
                }
                outcome.unwrap_or_else(|error| self.fail(error));
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        if let Some(running) = &self.running {
            let due = running.last_frame + FRAME_PERIOD;
            if due <= Instant::now() {
                running.window.request_redraw();
                events.set_control_flow(ControlFlow::Wait);
            } else {
                events.set_control_flow(ControlFlow::WaitUntil(due));
            }
        }
    }

    fn exiting(&mut self, _: &ActiveEventLoop) {
        if let Some(running) = self.running.take() {
            running.finish(self.status);
        }
    }
}

fn main() -> ExitCode {
    let Some(options) = Options::parse() else {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    };
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .init();
    let mut app = App {
        options,
        running: None,
        status: 0,
    };
    let ran = EventLoop::new().and_then(|events| events.run_app(&mut app));
    ran.unwrap_or_else(|error| app.fail(error));
    ExitCode::from(app.status)
}
