//! The last column of the method table: what a method does, and how it is scheduled.

/// What a method does to the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing. A read-only key can call no other methods.
    Read,
    /// Changes something, but loses nothing.
    Write,
    /// Can lose data.
    Destructive,
}

/// The bytes that travel beside a call, and the base64 parameter or result field that stands for them in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// There are none.
    None,
    /// The caller sends them.
    ToDaemon(&'static str),
    /// The daemon sends them.
    FromDaemon(&'static str),
}

/// A part of a host's config that limits a method, or gives it default parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigPart {
    /// The target's `input` table.
    Input(InputKind),
    /// The target's `sandbox` table.
    Sandbox,
    /// The `sandbox` table, if the call asks for the sandbox. The parameters that it fills in begin with `sandbox_`.
    SandboxIfAsked,
    /// The `defaults` table.
    Install,
}

/// What an `input` method injects. A host counts its events by this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputKind {
    /// The characters of `text`.
    Text,
    /// The keys of `keys` or `chord`.
    Keys,
    /// `count` clicks.
    Click,
    /// A drag in `steps` steps.
    Drag,
    /// A move of the pointer in `steps` steps.
    Move,
    /// `clicks` notches of the wheel.
    Scroll,
    /// Nothing, or events whose number does not depend on the parameters.
    Uncounted,
}

/// A part of the machine that takes one call at a time, so that it blocks only one worker if it hangs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queue {
    /// Intuition's screens and windows.
    Desktop,
    /// The keyboard and the mouse.
    Input,
    /// The board's controller and buses.
    Board,
    /// application.library's list.
    Applications,
    /// Exec's lookup of symbols, which opens each program's file.
    Symbols,
}

/// The properties of a method, besides its request and reply types.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Traits {
    /// What it does to the machine.
    pub effect: Effect,
    /// Its stream.
    pub stream: Stream,
    /// Whether its stream can also be given as the parameter `text`.
    pub takes_text: bool,
    /// Whether it runs while another caller has reserved the machine.
    pub despite_lease: bool,
    /// Whether a read-only key is refused.
    pub needs_full_key: bool,
    /// Whether the daemon refuses it without `confirm`.
    pub needs_confirm: bool,
    /// Whether it is only used by other tools, and is no MCP tool itself.
    pub internal: bool,
    /// Whether it is internal only because a host's own tool has its name. Scripts on the Amiga use it directly.
    pub wrapped: bool,
    /// Whether it can occupy a worker for long, if only by waiting for a file lock. Some workers are kept free of such
    /// calls, so that quick ones still run.
    pub lengthy: bool,
    /// The queue in which it waits for its part of the machine.
    pub queue: Option<Queue>,
    /// Whether a host adds the target's name to the result.
    pub names_target: bool,
    /// Whether the machine restarts or stops, so that a host first saves its crash reports.
    pub restarts: bool,
    /// Whether it starts a job, whose priority a host's config may give.
    pub starts_job: bool,
    /// Whether it reads memory, which a host does through a guest's GDB stub if there is one.
    pub reads_memory: bool,
    /// The part of a host's config that applies to it.
    pub config: Option<ConfigPart>,
    /// Its dotted name, where that is not its namespace and verb.
    pub(crate) name: Option<&'static str>,
}

impl Traits {
    /// A plain method that changes nothing.
    pub const READ: Self = Self {
        effect: Effect::Read,
        stream: Stream::None,
        takes_text: false,
        despite_lease: true,
        needs_full_key: false,
        needs_confirm: false,
        internal: false,
        wrapped: false,
        lengthy: false,
        queue: None,
        names_target: false,
        restarts: false,
        starts_job: false,
        reads_memory: false,
        config: None,
        name: None,
    };
    /// A plain method that changes nothing, but reaches raw memory or hardware.
    pub const PROBE: Self = Self { needs_full_key: true, ..Self::READ };
    /// A plain method that loses nothing.
    pub const WRITE: Self = Self { effect: Effect::Write, despite_lease: false, ..Self::PROBE };
    /// A plain method that can lose data.
    pub const DESTRUCTIVE: Self = Self { effect: Effect::Destructive, ..Self::WRITE };

    /// Gives it a stream to the daemon, which in JSON is this parameter.
    pub(crate) const fn taking(self, parameter: &'static str) -> Self {
        Self { stream: Stream::ToDaemon(parameter), lengthy: true, ..self }
    }

    pub(crate) const fn or_text(self) -> Self {
        Self { takes_text: true, ..self }
    }

    /// Lets it run while another caller has reserved the machine.
    pub const fn despite_lease(self) -> Self {
        Self { despite_lease: true, ..self }
    }

    /// Gives it a stream from the daemon, which in JSON is this field of the result.
    pub(crate) const fn giving(self, field: &'static str) -> Self {
        Self { stream: Stream::FromDaemon(field), lengthy: true, ..self }
    }

    pub(crate) const fn lengthy(self) -> Self {
        Self { lengthy: true, ..self }
    }

    /// Makes it need `confirm`.
    pub const fn confirmed(self) -> Self {
        Self { needs_confirm: true, ..self }
    }

    pub(crate) const fn internal(self) -> Self {
        Self { internal: true, ..self }
    }

    pub(crate) const fn wrapped(self) -> Self {
        Self { wrapped: true, ..self.internal() }
    }

    /// Puts it in a queue. Calls in any queue but the desktop's count as lengthy, so that hung queues cannot take every
    /// worker.
    pub(crate) const fn in_queue(self, queue: Queue) -> Self {
        Self { queue: Some(queue), lengthy: self.lengthy || !matches!(queue, Queue::Desktop), ..self }
    }

    /// Adds the target's name to its result.
    pub const fn naming_target(self) -> Self {
        Self { names_target: true, ..self }
    }

    pub(crate) const fn injecting(self, kind: InputKind) -> Self {
        self.in_queue(Queue::Input).naming_target().with_config(ConfigPart::Input(kind))
    }

    /// Marks it as restarting or stopping the machine.
    pub const fn restarting(self) -> Self {
        Self { restarts: true, ..self }
    }

    pub(crate) const fn starting_job(self) -> Self {
        Self { starts_job: true, ..self }
    }

    pub(crate) const fn reading_memory(self) -> Self {
        Self { reads_memory: true, ..self }
    }

    pub(crate) const fn with_config(self, part: ConfigPart) -> Self {
        Self { config: Some(part), ..self }
    }

    pub(crate) const fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }
}
