//! `Tollgate::Native`: the bridge as Ruby objects. Data goes in and out as JSON.
//!
//! No method lets go of the interpreter's lock, so no thread is inside the bridge during a fork.

mod convert;
mod gate;
mod idempotency;
mod permit;
mod throttle;
mod waiting;

use magnus::{Error, Module, Ruby};
use tollgate_bridge::events;

/// Defines a class whose objects only the extension makes, with methods of these arities.
macro_rules! define_class {
    ($native:expr, $class:ident { $($method:ident / $arity:tt),* $(,)? }) => {{
        use magnus::{Class, Module, TypedData};
        let ruby = magnus::Ruby::get_with($native);
        let class = $native.define_class(stringify!($class), ruby.class_object())?;
        // magnus looks it up on first use, under a lock. Were Ruby to switch threads then, the next
        // would wait for that lock while it kept the interpreter's, and the process would hang.
        <$class as TypedData>::class(&ruby);
        class.undef_default_alloc_func();
        $(class.define_method(stringify!($method), magnus::method!($class::$method, $arity))?;)*
    }};
}

macro_rules! define_functions {
    ($native:expr, { $($function:ident / $arity:tt),* $(,)? }) => {{
        use magnus::Object;
        $($native.define_singleton_method(
            stringify!($function),
            magnus::function!($function, $arity),
        )?;)*
    }};
}

use {define_class, define_functions};

// The macro's own function is public, and has no documentation.
#[doc(hidden)]
mod entry {
    #[magnus::init(name = "native")]
    fn init(ruby: &magnus::Ruby) -> Result<(), magnus::Error> {
        super::define(ruby)
    }
}

fn define(ruby: &Ruby) -> Result<(), Error> {
    events::listen();
    let native = ruby.define_module("Tollgate")?.define_module("Native")?;
    native.const_set("VERSION", env!("CARGO_PKG_VERSION"))?;
    convert::define(native)?;
    gate::define(native)?;
    idempotency::define(native)?;
    permit::define(native)?;
    throttle::define(native)?;
    waiting::define(native)
}
