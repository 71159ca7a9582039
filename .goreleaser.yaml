# docs/install.md says how to run this.
version: 2
project_name: mqttdb

before:
  hooks:
    - go generate ./...
    - packaging/completions.sh
    - sh -c "packaging/notices.sh >packaging/THIRD-PARTY-NOTICES.txt"

builds:
  - main: ./cmd/mqttdb
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets:
      - linux_amd64
      - linux_arm64
      - linux_arm_6 # every Raspberry Pi, down to the Zero
      - darwin_amd64
      - darwin_arm64
      - windows_amd64

archives:
  - wrap_in_directory: true
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - "*.md"
      - docs
      - examples
      - src: packaging/THIRD-PARTY-NOTICES.txt
        strip_parent: true
      - src: packaging/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: '{{ envOrDefault "DEB_MAINTAINER" "mqttdb" }}'
    section: database
    description: |-
      JSON document database that is spoken to over MQTT
      It stores documents, keeps views of them current, and archives changes.
      It joins an MQTT broker or embeds one.
    dependencies: [adduser]
    recommends: [ca-certificates]
    contents:
      - {src: packaging/debian/mqttdb.service, dst: /usr/lib/systemd/system/mqttdb.service}
      - {src: packaging/debian/mqttdb.env, dst: /etc/default/mqttdb, type: config, file_info: {mode: 0600}} # may hold passwords
      - {dst: /etc/mqttdb, type: dir}
      - {src: packaging/completions/mqttdb.bash, dst: /usr/share/bash-completion/completions/mqttdb}
      - {src: packaging/completions/mqttdb.zsh, dst: /usr/share/zsh/vendor-completions/_mqttdb}
      - {src: packaging/completions/mqttdb.fish, dst: /usr/share/fish/vendor_completions.d/mqttdb.fish}
      - {src: "./*.md", dst: /usr/share/doc/mqttdb/}
      - {src: packaging/THIRD-PARTY-NOTICES.txt, dst: /usr/share/doc/mqttdb/THIRD-PARTY-NOTICES.txt}
      - {src: docs, dst: /usr/share/doc/mqttdb/docs, type: tree}
      - {src: examples, dst: /usr/share/doc/mqttdb/examples, type: tree}
    scripts:
      postinstall: packaging/debian/postinst
      preremove: packaging/debian/prerm
      postremove: packaging/debian/postrm

snapshot:
  version_template: "{{ incpatch .Version }}-dev.{{ .CommitTimestamp }}.{{ .ShortCommit }}"

changelog:
  disable: true # CHANGELOG.md is written for users
release:
  disable: true # the packages stay in dist/
