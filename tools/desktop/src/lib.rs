//! A model of an AmigaOS 4 desktop, shared by the simulator and by `os4run`.
