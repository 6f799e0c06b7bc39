"""What a pipeline run needs before and after its samples: checks of the samplesheet, and the manifest."""
