name: Pullwright
description: Reviews a pull request, runs its code in a sandbox, and proves what it finds.
branding: {icon: check-circle, color: green}

inputs:
  anthropic-api-key:
    description: Anthropic's key. With no key and no base-url, only the tests, linters and scans run.
  openai-api-key:
    description: The key of OpenAI, or of the server at base-url.
  base-url:
    description: The address of the model's server.
  model:
    description: PROVIDER:NAME, for all roles. By default the config chooses. Other providers' variables go in `env`.
  github-token:
    description: The token that reads the pull request and posts the review.
    default: ${{ github.token }}
  config-path:
    description: The config's path in the repository. It is read from the base branch.
    default: .pullwright.yml
  extends-token:
    description: A read-only token for the repository that the config extends. A public one can do without.
  extends-repositories:
    description: The private repositories that the config may extend, each as OWNER/REPO.
  sandbox:
    description: auto, or none to run the change's code unconfined, where it can read the job's secrets.
    default: auto
  setup:
    description: auto lets a worked-out set-up install missing dependencies, with the network; never does not.
    default: auto
  setup-env:
    description: The names of the step's variables that set-up may see, such as a private registry's token.
  forks:
    description: on-request lets a writer's comment review a fork's pull request; skip does not.
    default: on-request
  commands:
    description: review for reviews; fix for a writer's /pullwright ask, fix and approve.
    default: review
  approve-fixes:
    description: false pushes a fix without approval, even after the model has read a stranger's text.
    default: "true"
  shadow:
    description: true puts each review in the job summary alone, and writes nothing to GitHub.
    default: "false"

outputs:
  score:
    description: The judge's confidence in the review, from 0 to 1, or empty.
    value: ${{ steps.review.outputs.score }}
  gate:
    description: pass, tripped, incomplete or skipped.
    value: ${{ steps.review.outputs.gate || steps.resolve.outputs.gate }}
  cost-usd:
    description: What the models cost, or empty.
    value: ${{ steps.review.outputs.cost-usd }}
  review-url:
    description: The review or the answer that was posted, or empty.
    value: ${{ steps.review.outputs.review-url }}

runs:
  using: composite
  steps:
    - name: Install Pullwright
      shell: bash
      run: '"$GITHUB_ACTION_PATH/script/action-install" "$RUNNER_TEMP/pullwright"'

    - name: Decide whether to review
      id: resolve
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_CONFIG_PATH: ${{ inputs.config-path }}
        PULLWRIGHT_EXTENDS_TOKEN: ${{ inputs.extends-token }}
        PULLWRIGHT_EXTENDS_REPOSITORIES: ${{ inputs.extends-repositories }}
        INPUT_SHADOW: ${{ inputs.shadow }}
        INPUT_FORKS: ${{ inputs.forks }}
        INPUT_COMMANDS: ${{ inputs.commands }}
      run: exec "$RUNNER_TEMP/pullwright/env/bin/python" -I -m pullwright action resolve

    - name: Ready the sandbox
      if: steps.resolve.outputs.run == 'true' && inputs.sandbox != 'none' && runner.os == 'Linux'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/script/action-sandbox"'

    - name: Review
      id: review
      if: steps.resolve.outputs.run == 'true'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key }}
        INPUT_OPENAI_API_KEY: ${{ inputs.openai-api-key }}
        INPUT_BASE_URL: ${{ inputs.base-url }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_CONFIG_PATH: ${{ inputs.config-path }}
        PULLWRIGHT_EXTENDS_TOKEN: ${{ inputs.extends-token }}
        PULLWRIGHT_EXTENDS_REPOSITORIES: ${{ inputs.extends-repositories }}
        INPUT_SANDBOX: ${{ inputs.sandbox }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_SETUP_ENV: ${{ inputs.setup-env }}
        INPUT_APPROVE_FIXES: ${{ inputs.approve-fixes }}
        INPUT_SHADOW: ${{ inputs.shadow }}
        INPUT_FORKS: ${{ inputs.forks }}
        INPUT_COMMANDS: ${{ inputs.commands }}
      run: |
        export PULLWRIGHT_INSTALLER="$GITHUB_ACTION_PATH/script/install-extra"
        exec "$RUNNER_TEMP/pullwright/env/bin/python" -I -m pullwright action review
