"""A layer under construction: its draft, its cleansing, and the gate that it must pass.

One object does it, in four files. Each class builds on the one before: `Recorder` runs statements,
`OpenDraft` has the file, `Publisher` is the gate, and `Layer` has what a notebook calls. The other modules
take what they need, and return values.
"""
