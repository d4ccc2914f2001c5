# A district: two fixed workers, a MinIO in the same cluster, one run, and a notebook.
secrets: [lsm-bucket]
env:
  AWS_ENDPOINT_URL: http://minio.minio.svc:9000

networkPolicy:
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: minio}
      ports:
        - {protocol: TCP, port: 9000}

studies:
  district:
    run: true
    schedule: "0 3 * * 1"
    config: |
      store: s3://landslides/district
      dem: s3://landslides/inputs/dem.tif
      inventory: s3://landslides/inputs/landslides.gpkg

notebook:
  enabled: true
  image: lsm-cloud-notebook
  tokenSecret: lsm-notebook
