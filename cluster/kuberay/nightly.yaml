# Creates scan.yaml's RayJob each night:
#   kubectl create configmap vad-scan --from-file=scan.yaml
#   kubectl apply -f nightly.yaml
# The CronJob succeeds once the RayJob exists, so alert on the RayJob's status. Finished RayJobs
# stay, without their clusters, until you delete them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vad
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/vad # With aws/s3-policy.json.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vad-nightly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vad-nightly
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vad-nightly
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vad-nightly}
subjects:
  - {kind: ServiceAccount, name: vad-nightly}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: vad-nightly
spec:
  schedule: "0 1 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: vad-nightly
          restartPolicy: OnFailure
          containers:
            - name: submit
              image: registry.k8s.io/kubectl:v1.33.0
              args: [create, --filename=/job/scan.yaml, --validate=false]
              volumeMounts:
                - {name: job, mountPath: /job}
          volumes:
            - name: job
              configMap: {name: vad-scan}
