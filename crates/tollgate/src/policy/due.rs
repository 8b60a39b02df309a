//! The periods of a policy that can be overdue.

use super::{Inputs, Policy};
use crate::gate::{Gate, blocking};
use crate::verdict::Error;
use crate::verdict::status::Due;

impl Policy {
    /// [`Gate::due`] for each guard whose period has a `due` and needs no inputs, by name.
    ///
    /// Cancelling costs nothing.
    pub async fn due(&self, gate: &Gate) -> Result<Vec<Due>, Error> {
        let mut all = Vec::new();
        for defined in self.guards.values().filter(|it| it.has_fixed_period()) {
            all.extend(gate.due(&defined.guard, &Inputs::new()).await?);
        }
        Ok(all)
    }

    /// Blocks on [`Policy::due`].
    pub fn blocking_due(&self, gate: &blocking::Gate) -> Result<Vec<Due>, Error> {
        pollster::block_on(self.due(&gate.clone().into()))
    }
}
