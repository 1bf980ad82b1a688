export interface ProviderState {
  /** Changes with the provider's value, and on OpenShell also with its metadata. */
  version: string
  /** The id of its profile. */
  type?: string
  /** The names of its credentials. Undefined if the runtime does not list them. */
  variables?: string[]
}
