class: GalaxyWorkflow
label: q2-otukernel tutorial
doc: >-
  From a feature table to OTUs, their names, a test between groups and a model that predicts
  the group. The first report is that of core-analysis; the other steps do its work singly.
license: BSD-3-Clause
inputs:
  table: {type: data, format: qza, doc: "Reads of each feature in each sample."}
  rep-seqs: {type: data, format: qza, doc: "The features' sequences."}
  metadata: {type: data, doc: "Sample metadata, as a tab-separated file."}
  reference-reads: {type: data, format: qza, doc: "Reference sequences."}
  reference-taxonomy: {type: data, format: qza, doc: "Their lineages."}
  column: {type: text, default: body-site, doc: "The metadata column to test and predict."}
  subject_column: {type: text, default: subject, doc: "The column that names each subject."}
  independent_samples:
    type: boolean
    default: true
    doc: >-
      Take one subject's samples to be independent, as the tutorial must with two subjects.
      Turn this off for a study of your own.
outputs:
  report: {outputSource: core-analysis/visualization}
  OTU report: {outputSource: summarize-clustering/visualization}
  OTU table: {outputSource: cluster-features-de-novo/clustered_table}
  OTU taxonomy: {outputSource: consensus-taxonomy/consensus}
  test: {outputSource: compare-communities/result}
  test report: {outputSource: summarize-mmd/visualization}
  distances: {outputSource: beta-clade-kernel/distance_matrix}
  scan report: {outputSource: mmd-scan/visualization}
  accuracy report: {outputSource: cross-validate-traits/visualization}
  predictions: {outputSource: predict-traits/predictions}
steps:
  fit-classifier:
    tool_id: qiime2__otukernel__fit_classifier
    in:
      reference_reads: reference-reads
      reference_taxonomy: reference-taxonomy
  core-analysis:
    tool_id: qiime2__otukernel__core_analysis
    in:
      table: table
      sequences: rep-seqs
      metadata_0|__q2galaxy__GUI__conditional__metadata__|source: metadata
      column: column
      __q2galaxy__GUI__section__extra_opts__|__q2galaxy__GUI__conditional__subject_column__|subject_column: subject_column
      __q2galaxy__GUI__section__extra_opts__|classifier: fit-classifier/classifier
      __q2galaxy__GUI__section__extra_opts__|independent_samples: independent_samples
    state: &design
      metadata:
        - __q2galaxy__GUI__conditional__metadata__: {type: tsv}
      __q2galaxy__GUI__section__extra_opts__:
        __q2galaxy__GUI__conditional__subject_column__:
          __q2galaxy__GUI__select__: __q2galaxy__::control::provide
  cluster-features-de-novo:
    tool_id: qiime2__otukernel__cluster_features_de_novo
    in:
      table: table
      sequences: rep-seqs
  summarize-clustering:
    tool_id: qiime2__otukernel__summarize_clustering
    in:
      stats: cluster-features-de-novo/stats
      __q2galaxy__GUI__section__extra_opts__|assignments: cluster-features-de-novo/assignments
      __q2galaxy__GUI__section__extra_opts__|table: table
  classify:
    tool_id: qiime2__otukernel__classify
    in:
      reads: rep-seqs
      classifier: fit-classifier/classifier
  consensus-taxonomy:
    tool_id: qiime2__otukernel__consensus_taxonomy
    in:
      assignments: cluster-features-de-novo/assignments
      taxonomy: classify/classification
      table: table
  compare-communities:
    tool_id: qiime2__otukernel__compare_communities
    in:
      table: table
      sequences: rep-seqs
      metadata_0|__q2galaxy__GUI__conditional__metadata__|source: metadata
      column: column
      __q2galaxy__GUI__section__extra_opts__|__q2galaxy__GUI__conditional__subject_column__|subject_column: subject_column
      __q2galaxy__GUI__section__extra_opts__|independent_samples: independent_samples
    state: *design
  summarize-mmd:
    tool_id: qiime2__otukernel__summarize_mmd
    in:
      result: compare-communities/result
  beta-clade-kernel:
    tool_id: qiime2__otukernel__beta_clade_kernel
    in:
      table: table
      sequences: rep-seqs
  mmd-scan:
    tool_id: qiime2__otukernel__mmd_scan
    in:
      table: table
      sequences: rep-seqs
      metadata_0|__q2galaxy__GUI__conditional__metadata__|source: metadata
      column: column
      __q2galaxy__GUI__section__extra_opts__|__q2galaxy__GUI__conditional__subject_column__|subject_column: subject_column
      __q2galaxy__GUI__section__extra_opts__|independent_samples: independent_samples
    state: *design
  cross-validate-traits:
    tool_id: qiime2__otukernel__cross_validate_traits
    in:
      table: table
      sequences: rep-seqs
      metadata_0|__q2galaxy__GUI__conditional__metadata__|source: metadata
      column: column
      __q2galaxy__GUI__section__extra_opts__|__q2galaxy__GUI__conditional__subject_column__|subject_column: subject_column
      __q2galaxy__GUI__section__extra_opts__|taxonomy: classify/classification
    state: *design
  fit-trait-model:
    tool_id: qiime2__otukernel__fit_trait_model
    in:
      table: table
      sequences: rep-seqs
      metadata_0|__q2galaxy__GUI__conditional__metadata__|source: metadata
      column: column
      __q2galaxy__GUI__section__extra_opts__|__q2galaxy__GUI__conditional__subject_column__|subject_column: subject_column
    state: *design
  predict-traits:
    tool_id: qiime2__otukernel__predict_traits
    in:
      model: fit-trait-model/model
      table: table
      sequences: rep-seqs
