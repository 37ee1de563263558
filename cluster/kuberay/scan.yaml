# One night's scan, on a cluster of its own. nightly.yaml creates it each night.
# Change the images, the buckets and the node labels, which here are those of EKS.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: vad-scan-
spec:
  # With no --since, so that a late upload is still picked up. The first run fixes the zone.
  # With --gpus it waits 20 minutes for a GPU; drop that and the encode group to run on CPUs alone.
  entrypoint: python /app/jobs/scan.py s3://cctv-archive/site-a s3://cctv-results/site-a --timezone Europe/London --settle 10m --gpus 4
  backoffLimit: 2 # A rerun does only what is missing.
  activeDeadlineSeconds: 72000
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  submitterPodTemplate: # It follows the job to its end, and the job fails if it is lost too often.
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      restartPolicy: Never
      nodeSelector:
        eks.amazonaws.com/capacityType: ON_DEMAND
      containers:
        - name: ray-job-submitter # KubeRay gives it its command and the token.
          image: registry.example.com/vad:0.1.0-cpu
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: 500m, memory: 1Gi}
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    autoscalerOptions:
      idleTimeoutSeconds: 300 # Longer than the pause between two waves.
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: vad # Bound to the role of aws/s3-policy.json.
          nodeSelector:
            eks.amazonaws.com/capacityType: ON_DEMAND # The driver runs here.
          containers:
            - name: ray-head
              image: registry.example.com/vad:0.1.0-cpu
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: decode
        replicas: 1
        minReplicas: 1
        maxReplicas: 32
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: vad
            nodeSelector:
              eks.amazonaws.com/capacityType: SPOT
            containers:
              - name: ray-worker
                image: registry.example.com/vad:0.1.0-cpu
                resources:
                  requests: {cpu: "15", memory: 26Gi}
                  limits: {cpu: "15", memory: 26Gi}
      - groupName: encode
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams:
          num-cpus: "0" # Its cores are left to feed the GPU.
        template:
          spec:
            serviceAccountName: vad
            affinity: # Spot if there is any, since the scan waits for a GPU.
              nodeAffinity:
                preferredDuringSchedulingIgnoredDuringExecution:
                  - weight: 100
                    preference:
                      matchExpressions:
                        - {key: eks.amazonaws.com/capacityType, operator: In, values: [SPOT]}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/vad:0.1.0-cuda
                resources:
                  requests: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: "1"}
