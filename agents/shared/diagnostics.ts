export interface Diagnostics {
  /** For an agent that is a Python package, with parts that an installation may leave out. */
  python?: { distribution: string; extras: Extra[] }
  /** The top-level modules that its log names, as loggers and in tracebacks. */
  modules: string[]
}

/** What a sandbox asks of its agent. */
export interface Use {
  ports: string[]
  /** The variables of its credentials. */
  credentials: string[]
  /** Its configuration, by dotted key. */
  config: Record<string, unknown>
}

export interface Extra {
  name: string
  /** A module that it installs. */
  module: string
  purpose: string
  isNeeded: (use: Use) => boolean
}
