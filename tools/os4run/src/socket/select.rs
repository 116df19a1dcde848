//! `WaitSelect`.

use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::base;
use crate::abi::*;
use crate::calls::{Call, Failure, Flow, Result, methods, violation};
use crate::os::Os;
use crate::task::Wake;

const STACK_NEEDED: u32 = 4000;
const MAX_SECONDS: u32 = 100_000_000;
/// For the read, write and exception sets.
const INTERESTS: [PollFlags; 3] = [PollFlags::IN, PollFlags::OUT, PollFlags::PRI];

methods! {
    140 WaitSelect [WAITS] wait_select;
}

fn deadline(os: &Os, call: &Call) -> Result<Option<Instant>> {
    let timeout = call.args[4];
    if timeout == 0 {
        return Ok(None);
    }
    let (seconds, micros) = (os.memory.get(timeout, timeval::tv_sec)?, os.memory.get(timeout, timeval::tv_usec)?);
    if seconds > MAX_SECONDS || micros >= 1_000_000 {
        return Err(Failure::Errno(EINVAL));
    }
    Ok(Some(call.started + Duration::new(seconds.into(), micros * 1000)))
}

fn wait_select(os: &mut Os, call: &Call) -> Result<Flow> {
    let [count, read, write, except, _, signals_at, _] = call.args;
    os.require_stack(STACK_NEEDED)?;
    let (deadline, break_mask) = (deadline(os, call)?, base(os, call)?.break_mask);
    let signals = if signals_at == 0 { 0 } else { os.memory.word(signals_at)? };
    os.require_own_signals(signals)?;
    if signals & break_mask != 0 {
        return violation!("the signals {:#x} are both waited for and in the break mask", signals & break_mask);
    }
    // The signal stays set, so a blind retry spins.
    if os.received_signals(break_mask)? != 0 {
        return Err(Failure::Errno(EINTR));
    }
    if count > FD_SETSIZE {
        return Err(Failure::Errno(EINVAL));
    }

    let sets: Vec<_> = [read, write, except].into_iter().zip(INTERESTS).filter(|&(set, _)| set != 0).collect();
    let (mut places, mut sockets) = (Vec::new(), Vec::new());
    for &(set, interest) in &sets {
        for number in 0..count {
            let (word, bit) = (set.wrapping_add(number / 32 * 4), 1 << (number % 32));
            if os.memory.word(word)? & bit == 0 {
                continue;
            }
            let descriptor =
                base(os, call)?.table.get(number as usize).and_then(Option::as_ref).ok_or(Failure::Errno(EBADF))?;
            // Urgent data is not modelled, so the exception set is never ready.
            if !descriptor.idle && interest != PollFlags::PRI {
                places.push((word, bit));
                sockets.push((Rc::clone(&descriptor.socket), interest));
            }
        }
    }
    let mut polled: Vec<_> = sockets.iter().map(|(socket, interest)| PollFd::new(&**socket, *interest)).collect();
    // If SIGINT interrupts this, nothing is ready yet and the scheduler looks again.
    poll(&mut polled, Some(&Timespec::default())).ok();
    let ready: Vec<_> = places
        .into_iter()
        .zip(&polled)
        .filter(|(_, polled)| !polled.revents().is_empty())
        .map(|(place, _)| place)
        .collect();

    let received = os.take_signals(signals)?;
    if ready.is_empty() && received == 0 && deadline.is_none_or(|at| Instant::now() < at) {
        return call.again_after(Wake { signals: signals | break_mask, deadline, sockets, event: None });
    }
    for (set, _) in sets {
        os.memory.write(set, &vec![0; count.div_ceil(32) as usize * 4])?;
    }
    for &(word, bit) in &ready {
        os.memory.update(word, Field::WORD, |old| old | bit)?;
    }
    if signals_at != 0 {
        os.memory.set_word(signals_at, received)?;
    }
    Ok(Flow::Return(ready.len() as u32))
}
