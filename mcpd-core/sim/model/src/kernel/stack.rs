//! Walks a PowerPC stack. Each frame starts with the back chain, which is the address of its caller's frame. The second
//! word of that frame is the return address.

const MAX_FRAMES: usize = 10_000;

/// `State` in a `StackFrameMsg`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackChainState {
    /// The frame is valid.
    Decoded = 1,
    /// The chain leads to memory that cannot be read.
    InvalidBackChain = 2,
    /// The chain leads down the stack.
    TrashedMemoryLoop = 3,
    /// The chain leads to itself.
    BackChainLoop = 4,
}

/// One caller on a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackFrame {
    /// Whether the frame is valid. Any state but `Decoded` ends the trace.
    pub state: BackChainState,
    /// The address of its frame.
    pub stack_pointer: u32,
    /// The address at which it continues, or 0 if the frame is not valid.
    pub return_address: u32,
}

/// The callers of the function whose frame is at `stack_pointer`, innermost first. `read_word` reads memory.
pub fn walk_stack(mut stack_pointer: u32, read_word: impl Fn(u32) -> Option<u32>) -> Vec<StackFrame> {
    let mut frames = Vec::new();
    while frames.len() < MAX_FRAMES {
        let (state, caller_frame, return_address) = match read_word(stack_pointer) {
            Some(0 | u32::MAX) => break,
            None => (BackChainState::InvalidBackChain, stack_pointer, 0),
            Some(caller_frame) => match read_word(caller_frame.wrapping_add(4)) {
                Some(_) if !caller_frame.is_multiple_of(4) => (BackChainState::InvalidBackChain, caller_frame, 0),
                None => (BackChainState::InvalidBackChain, caller_frame, 0),
                Some(_) if caller_frame == stack_pointer => (BackChainState::BackChainLoop, caller_frame, 0),
                Some(_) if caller_frame < stack_pointer => (BackChainState::TrashedMemoryLoop, caller_frame, 0),
                Some(address) => (BackChainState::Decoded, caller_frame, address),
            },
        };
        frames.push(StackFrame { state, stack_pointer: caller_frame, return_address });
        if state != BackChainState::Decoded {
            break;
        }
        stack_pointer = caller_frame;
    }
    frames
}
