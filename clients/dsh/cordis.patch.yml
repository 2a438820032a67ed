# A later layer that names this id replaces the whole `config`. Keys that it leaves out keep their defaults.
- insert:
    - id: tool-guardian
      name: dsh-tool-guardian
      config:
        configPath: ''
        activeGroups: []
        builtinGroups: {}
