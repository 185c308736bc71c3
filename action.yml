name: Preview nodes
description: Checks NodeadmConfigs, and says what a pull request will do to each node group

inputs:
  path:
    description: The folder or file to read. The whole repository unless given
    default: .
  exclude:
    description: Globs of files and folders to leave out, one on each line
    default: ""
  base:
    description: The Git revision to compare with. Unless given, where the pull request left its base branch
    default: ""
  version:
    description: The release of the plugin, such as v0.3.0. That of this Action unless given
    default: ""
  downloads:
    description: The URL of the folder with that release's files. This Action's own GitHub release unless given
    default: ""
  sha256:
    description: The checksum that the archive must have. Unless given, the one in the release's checksums.txt
    default: ""
  plugin:
    description: The path of a kubectl-nodeadm to use, so that nothing is downloaded
    default: ""

outputs:
  page:
    description: The path of the Markdown page, which fits in a comment
    value: ${{ steps.preview.outputs.page }}
  result:
    description: unchanged, changed or failed
    value: ${{ steps.preview.outputs.result }}

runs:
  using: composite
  steps:
    # Inputs reach the script only through its environment, so that no text of a user's becomes shell code.
    - id: preview
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/hack/action.sh"
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_DOWNLOADS: ${{ inputs.downloads }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_PLUGIN: ${{ inputs.plugin }}
