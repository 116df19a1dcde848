//! A bound on the memory that the requests under way take together. A request beyond it waits until others end.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const TOTAL_BYTES: usize = 512 << 20;
/// The memory that a call needs besides its message.
const BYTES_PER_CALL: usize = 16 << 10;
/// How much larger parsed JSON can be than its text.
const EXPANSION: usize = 128;
/// The most memory that parsing can add, since `screening` limits the number of values in a message.
const LARGEST_EXPANSION: usize = 32 << 20;

#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

/// One request's part of the budget, which returns when this is dropped.
pub struct BudgetShare(OwnedSemaphorePermit);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(TOTAL_BYTES / 1024)))
    }
}

impl Budget {
    /// Waits until there is room for a message of this many bytes.
    pub async fn reserve(&self, length: usize) -> BudgetShare {
        let permit = self.0.clone().acquire_many_owned(cost_in_kib(length) as u32).await;
        BudgetShare(permit.expect("the semaphore is never closed"))
    }
}

impl BudgetShare {
    /// Gives back what a message does not need, once its length is known.
    pub fn shrink_to(&mut self, length: usize) {
        let surplus = self.0.num_permits().saturating_sub(cost_in_kib(length));
        drop(self.0.split(surplus));
    }
}

fn cost_in_kib(length: usize) -> usize {
    let expansion = length.saturating_mul(EXPANSION).min(LARGEST_EXPANSION);
    length.saturating_add(expansion + BYTES_PER_CALL).min(TOTAL_BYTES) / 1024
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::server::screening::LONGEST_MESSAGE;

    #[test]
    fn a_seventh_message_of_the_largest_size_waits() {
        let budget = Budget::default();
        let reserve = || budget.reserve(LONGEST_MESSAGE).now_or_never();
        let mut shares: Vec<BudgetShare> = (0..6).map(|_| reserve().unwrap()).collect();
        assert!(reserve().is_none());
        shares[0].shrink_to(100);
        assert!(reserve().is_some());
    }

    #[test]
    fn requests_take_512_mib_together() {
        let budget = Budget::default();
        let reserve = |length| budget.reserve(length).now_or_never();
        // A long message costs its length and the overheads, and an empty one only that of a call.
        let half = (256 << 20) - LARGEST_EXPANSION - BYTES_PER_CALL;
        let _shares = [half, half - BYTES_PER_CALL, 0].map(|length| reserve(length).unwrap());
        assert!(reserve(0).is_none());
    }
}
