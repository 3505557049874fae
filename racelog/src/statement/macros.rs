//! The statement macros.

/// Records a statement at a [`Level`](crate::schema::Level), which is a constant.
///
/// After the logger and the level comes all that `format!` takes. Numbers, strings, bytes, pointers,
/// durations and times are recorded as they are, and formatted by whoever reads the log. Any other
/// type is formatted on the spot. A statement that is disabled evaluates no argument.
///
/// These may stand before the format:
///
/// | | |
/// |---|---|
/// | `category: "net"` | A constant, in the place of the module's path |
/// | `every: 100` | Records only the first statement and then every hundredth |
/// | `interval: duration` | Records at most one statement in that time |
///
/// ```
/// use racelog::{Logger, schema::Level};
/// # let dir = tempfile::tempdir()?;
/// let logger = Logger::open(&dir)?;
/// let (id, price) = (17, 9.5);
/// racelog::info!(logger, "order {id} filled {lots} @ {price:.2}", lots = 3);
/// racelog::statement!(logger, Level::ERROR, category: "net", every: 100, "{} is down", "venue");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// A format that does not fit its arguments fails to compile, as it would with `format!`:
///
/// ```compile_fail
/// fn fill(logger: &racelog::Logger) { racelog::info!(logger, "order {} filled {}", 17) }
/// ```
/// ```compile_fail,E0277
/// fn fill(logger: &racelog::Logger) { racelog::info!(logger, "price {:x}", 9.5_f64) }
/// ```
#[macro_export]
macro_rules! statement {
    ($logger:expr, $level:expr, $($rest:tt)+) => {
        $crate::statement::expansion::expand_statement!($crate, $logger, $level, $($rest)+)
    };
}

macro_rules! at_levels {
    ($d:tt $($name:ident: $level:ident),+) => {$(
        #[doc = concat!("Records a [`statement!`] at the level `", stringify!($level), "`.")]
        #[macro_export]
        macro_rules! $name {
            ($d logger:expr, $d($d rest:tt)+) => {
                $crate::statement!($d logger, $crate::schema::Level::$level, $d($d rest)+)
            };
        }
    )+};
}

at_levels!($ trace: TRACE, debug: DEBUG, info: INFO, notice: NOTICE, warn: WARNING, error: ERROR, critical: CRITICAL);
