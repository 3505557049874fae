//! What survives a crash: [`kill`] ends real processes, and [`power`] cuts the power of a simulated
//! disk and fails its calls. Both append a [`script`] and judge a [`view`] of what is left.
//!
//! | Variable | Default | |
//! |---|---|---|
//! | `RACE_KILLS` | 400, and 100 for batches | how many processes are killed |
//! | `RACE_WORKLOADS` | 1 | how many workloads each test of power cuts runs |
//! | `RACE_SEED` | 1 | seeds all choices; how threads interleave still differs from run to run |

mod batches;
mod deletion;
mod kill;
mod power;
mod script;
mod torn_index;
mod view;

/// A number from the environment.
fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} is not a number"));
    std::env::var(name).map_or(default, parse)
}

/// The source of the choices of the test with this number.
fn dice(test: u64) -> fastrand::Rng {
    fastrand::Rng::with_seed(setting("RACE_SEED", 1) << 16 | test)
}
