package programs

import (
	"slices"
	"strings"
)

const (
	// deleteVerbs and readVerbs are how the command lines of clouds and platforms name their operations.
	deleteVerbs = "delete|delete-*|*-delete|destroy|terminate|terminate-*|purge|purge-*|remove|remove-*|rm|del|drop|reset|wipe|deregister-*|*:destroy|*:delete|*:remove|*:reset"
	readVerbs   = `list|list-*|ls|get|get-*|describe|describe-*|show|show-*|view|status|info|inspect|logs|log|tail|read|search|query|help|version|whoami|` +
		`history|diff|validate|wait|check|exists|download|cat|du|stat|*:list|*:info|*:get`
	// writeVerbs are tried before readVerbs, so that a resource named "logs" does not pass for a read.
	writeVerbs = "create|create-*|update|update-*|set|set-*|add|add-*|put|put-*|deploy|publish|start|stop|restart|upload|import|execute|invoke|apply|push|scale|rollback|promote"

	kubeValues = `-n --namespace --context --kube-context --kubeconfig --cluster --user -s --server --token --as --as-group --request-timeout -v
		-f --filename -k --kustomize -l --selector -o --output -c --container -p --patch --replicas --image --set --values --version --timeout`
	dockerValues = `-H --host -c --context --config -l --log-level --file -p --project-name --publish --profile --env-file --project-directory
		-e --env --volume --mount --name -w --workdir -u --user --network --entrypoint --platform --tag --filter --format --password --username`
)

// infrastructure holds containers, clusters, clouds and the tools that provision them.
func infrastructure() []program {
	return slices.Concat(containers(), clusters(), clouds(), provisioners())
}

func containers() []program {
	composeDown := func(sub, yes, no string) rule {
		return rule{sub: sub, with: "-v --volumes", risk: Destroys, traits: irreversible, says: "Deletes the project's containers and their volumes, with the data in them", yes: yes, no: no}
	}
	dropsInside := func(yes, no string) rule {
		return rule{sub: "** exec|run", when: carriesDestructiveStatement, risk: Destroys, traits: irreversible, says: "Deletes data in a container's database", yes: yes, no: no}
	}
	removesInside := func(yes, no string) rule {
		return rule{sub: "** exec", when: carriesRemoval, risk: Destroys, traits: irreversible, says: "Deletes files inside a container", yes: yes, no: no}
	}
	runsImage := func(sub, yes, no string) rule {
		return rule{sub: sub, risk: Installs, says: "Runs an image in a container, and downloads it if need be", yes: yes, no: no}
	}
	return []program{{
		names: "docker podman nerdctl buildah finch", needsHost: true, where: "[, on {-H --host --context}]", values: dockerValues,
		switches: "-D -d -i -a -q --debug --tls --tlsverify --rm --detach --interactive --tty --all --force --privileged --init --volumes --push --no-cache",
		rules: []rule{
			{sub: "push", risk: Remote, traits: irreversible, says: "Publishes the image {1}", yes: "docker push r.test/a:1; docker --context x push a", no: "docker pull a"},
			{sub: "image|manifest|compose push", risk: Remote, traits: irreversible, says: "Publishes the image {1|of this project}", yes: "docker image push a", no: "docker image ls"},
			{sub: "build|buildx", with: "--push", risk: Remote, traits: irreversible, says: "Builds and publishes the image[ {-t --tag}]", yes: "docker buildx build --push -t a .", no: "docker build ."},
			signsIn("login|logout", "docker login -u a", "docker info"),
			composeDown("compose down|rm", "docker compose -f a.yml down -v", "docker compose down"),
			{sub: "volume rm|remove|prune", risk: Destroys, traits: irreversible, says: "Deletes {*|every unused volume}, with the data in it", yes: "docker volume rm db", no: "docker volume ls"},
			{sub: "* prune|reset", risk: Destroys, traits: irreversible, says: "Deletes all that is unused, of any project: {sub}", yes: "docker system prune -af", no: "docker system df"},
			{sub: "rm|rmi", risk: Destroys, traits: irreversible, says: "Deletes containers or images[: {*}]", yes: "docker rm -f db", no: "docker run --rm a"},
			{sub: "container|image|network|service|stack|secret|config|node|machine rm|remove", risk: Destroys, traits: irreversible, says: "Deletes with {name}: {sub} {*}", yes: "docker container rm a", no: "docker container ls"},
			{sub: "stack|service|swarm deploy|create|update|scale|leave|rollback", risk: Remote, says: "Changes the swarm: {sub}[ {*}]", yes: "docker stack deploy a", no: "docker stack ps a"},
			{sub: "** run|create|exec", when: reachesHost, risk: Privilege, says: "Runs a container with control of this machine",
				yes: "docker run --privileged a; docker run -v /:/host a; docker run --pid=host a; docker run -v /var/run/docker.sock:/s a", no: "docker run -v ./a:/a a"},
			dropsInside("docker exec db psql -c 'DROP TABLE a'; docker compose exec cache redis-cli flushall", "docker exec db psql -c 'SELECT 1'"),
			removesInside("docker exec a rm -rf /data", "docker exec a ls"),
			runsImage("run|create", "docker run --rm -it -v ./a:/a alpine sh; podman create a", "docker compose run web pytest; docker network create a; docker exec a npm run test"),
			runsImage("container run|create", "docker container run a", "docker container ls"),
			{sub: "stop|kill|restart", risk: System, says: "Stops the container {*}", yes: "docker stop db", no: "docker ps"},
			{sub: "plugin install", risk: Installs, says: "Installs the plugin {1}", yes: "docker plugin install a", no: "docker plugin ls"},
		},
	}, {
		names: "docker-compose podman-compose", needsHost: true, values: dockerValues,
		rules: []rule{
			composeDown("down|rm", "docker-compose down --volumes", "docker-compose up -d"),
			dropsInside("docker-compose exec db psql -c 'DROP TABLE a'", "docker-compose exec db psql -l"),
			removesInside("docker-compose exec a rm -rf /data", "docker-compose exec a ls"),
			{sub: "push", risk: Remote, traits: irreversible, says: "Publishes the project's images", yes: "docker-compose push", no: "docker-compose build"},
		},
	}, {
		names: "skopeo crane oras cosign", needsHost: true,
		rules: []rule{administers("copy|cp|push|delete|tag|sign|sync|attach", "crane delete r.test/a", "crane ls r.test/a")},
	}, {
		names: "kind minikube k3d vagrant multipass colima limactl", needsHost: true,
		rules: []rule{{sub: "** delete|destroy|purge", risk: Destroys, traits: irreversible, says: "Deletes a local cluster or virtual machine, with its data",
			yes: "kind delete cluster; k3d cluster delete a", no: "minikube status"}},
	}}
}

func clusters() []program {
	const where = "[ in the namespace {-n --namespace}][ on {--context --kube-context}]"
	return []program{{
		names: "kubectl oc k kubecolor", needsHost: true, where: where, values: kubeValues, switches: "-A -i -t -w -R --all --all-namespaces --force --insecure-skip-tls-verify --dry-run",
		rules: []rule{
			{sub: "delete", with: "--all -A --all-namespaces", unless: "--dry-run", risk: Remote, traits: irreversible, says: "Deletes all {1} from the cluster", yes: "kubectl delete pods --all", no: "kubectl get pods -A"},
			{sub: "delete", unless: "--dry-run", risk: Remote, traits: irreversible, says: "Deletes [{rest} ][what {-f --filename -k} lists ]from the cluster",
				yes: "kubectl -n prod delete pod a; kubectl delete -f a.yml; kubectl delete ns a --dry-run=none", no: "kubectl delete pod a --dry-run=client; kubectl auth can-i delete pods"},
			{sub: "get", with: "-o --output --template", when: anyOperand("secret|secrets|secret/*|secrets/*"), risk: Credential, says: "Prints the cluster's secrets", yes: "kubectl get secret a -o yaml", no: "kubectl get secrets"},
			{sub: "config view", with: "--raw --flatten", risk: Credential, says: "Prints your credentials for the cluster", yes: "kubectl config view --raw", no: "kubectl config view"},
			{sub: "config use-context|use|set*|unset|delete-*|rename-*", risk: System, says: "Changes which cluster later commands act on: {sub}[ {1}]", yes: "kubectl config use-context prod", no: "kubectl config current-context"},
			{sub: "exec|debug|attach|rsh|cp", risk: Remote, says: "Runs a command or copies files inside {1}", yes: "kubectl exec -it a -- sh", no: "kubectl logs exec"},
			{sub: "apply|replace|create", with: "-f --filename -k --kustomize", unless: "--dry-run", risk: Remote, says: "Applies {-f --filename -k --kustomize} to the cluster", yes: "kubectl apply -f a.yml", no: "kubectl diff -f a.yml"},
			{sub: "port-forward|proxy", with: "--address", risk: Remote, says: "Opens a way into the cluster from {--address}", yes: "kubectl port-forward --address 0.0.0.0 a 80", no: "kubectl port-forward a 80"},
			{sub: "rollout status|history", yes: "kubectl rollout status deploy/a", no: "kubectl rollout undo deploy/a"},
			{sub: "apply|create|replace|patch|edit|scale|autoscale|set|label|annotate|rollout|drain|cordon|uncordon|taint|run|expose|certificate|adm|new-app", unless: "--dry-run",
				risk: Remote, says: "Changes the cluster: {sub}[ {rest}]", yes: "kubectl scale deploy a --replicas 0; kubectl drain n1", no: "kubectl describe pod a"},
		},
	}, {
		names: "helm helmfile", where: where, values: kubeValues, switches: "--install -i --wait --atomic --debug --create-namespace --dry-run",
		rules: []rule{
			{sub: "uninstall|delete|del|un|destroy", unless: "--dry-run", risk: Remote, traits: irreversible | needsHost, says: "Removes {*|every release} from the cluster", yes: "helm -n a uninstall web", no: "helm list"},
			{sub: "install|upgrade|rollback|apply|sync", unless: "--dry-run", risk: Remote, traits: needsHost, says: "Deploys {1|the releases} to the cluster", yes: "helm upgrade --install web .", no: "helm template ."},
			publishes("push", "helm push a.tgz oci://r.test", "helm package ."),
			installs("plugin install", "helm plugin install https://x.test/a", "helm plugin list"),
			{sub: "list|ls|status|get|history|diff", traits: needsHost, yes: "helm status a", no: "helm lint"},
		},
	}}
}

func clouds() []program {
	return []program{{
		names: "aws", needsHost: true, where: "[, as {--profile}][, in {--region}]",
		values:   "--profile --region --output --query --endpoint-url --color --ca-bundle --cli-read-timeout --cli-connect-timeout --exclude --include --acl",
		switches: "--debug --no-cli-pager --no-paginate --no-verify-ssl --no-sign-request --recursive --force --delete --quiet",
		rules: []rule{
			{sub: "* get-secret-value|batch-get-secret-value|get-login-password|get-session-token|get-authorization-token|get-token|assume-role*|export-credentials|create-access-key|decrypt",
				risk: Credential, says: "Prints a secret from AWS: {sub}", yes: "aws secretsmanager get-secret-value --secret-id a", no: "aws sts get-caller-identity"},
			{sub: "ssm get-*", with: "--with-decryption", risk: Credential, says: "Prints a secret from AWS: {sub}", yes: "aws ssm get-parameter --name a --with-decryption", no: "aws ssm get-parameter --name a"},
			{sub: "configure get", when: anyOperand("*secret_access_key|*session_token"), risk: Credential, says: "Prints your AWS key", yes: "aws configure get aws_secret_access_key", no: "aws configure get region"},
			{sub: "configure set|import|sso", risk: System, says: "Changes your settings for AWS", yes: "aws configure set region a", no: "aws configure list"},
			{sub: "s3 rm|rb", unless: "--dryrun", risk: Remote, traits: irreversible, says: "Deletes {1} from S3", yes: "aws --profile p s3 rm --recursive s3://a/b", no: "aws s3 ls"},
			{sub: "s3 sync", with: "--delete", unless: "--dryrun", risk: Remote, traits: irreversible, paths: copies, says: "Makes {2} match {1}, deleting what differs", yes: "aws s3 sync . s3://a --delete", no: "aws s3 sync . s3://a"},
			{sub: "s3 cp|sync", when: not(endsRemote), paths: copies, yes: "aws s3 cp s3://a/b .", no: "aws s3 cp b s3://a"},
			{sub: "s3 cp|sync|mv", unless: "--dryrun", risk: Remote, paths: copies, says: "Copies {1} to {2}", yes: "aws s3 cp b s3://a", no: "aws s3 cp b s3://a --dryrun"},
			{sub: "* " + deleteVerbs, unless: "--dry-run --dryrun", risk: Remote, traits: irreversible, says: "Deletes on AWS: {sub}[ {1}]", yes: "aws ec2 terminate-instances --instance-ids i-1", no: "aws ec2 describe-instances"},
			{sub: "* " + readVerbs + "|scan|head-*|filter-*|lookup-*|search-*|batch-get-*|validate-*|start-query|presign", yes: "aws logs tail a; aws dynamodb scan --table-name a", no: "aws logs create-log-group"},
			{sub: "* *", unless: "--dry-run --dryrun", risk: Remote, says: "Changes something on AWS: {sub}", yes: "aws lambda update-function-code --function-name a", no: "aws help; aws s3 ls"},
		},
	}, {
		// Whatever these do not name as a read or as local work counts as a change.
		names: "gcloud az doctl hcloud linode-cli oci ibmcloud scw vultr-cli eksctl kops istioctl velero argocd flux nomad consul heroku fly flyctl railway stripe", needsHost: true,
		where:    "[, in {--project --subscription --app -a}]",
		values:   "--project --account --zone --region --format --filter --configuration --subscription -g --resource-group -n --name -o --output --query --app -a --context",
		switches: "-q --quiet -y --yes --force --verbose --debug --json",
		rules: append(platformRules("gcloud --project p compute instances delete a; heroku pg:reset", "gcloud auth print-access-token; az keyvault secret show -n a; heroku config", "az login"),
			rule{sub: "** " + writeVerbs, unless: "--dry-run", risk: Remote, says: "Changes something with {name}: {sub}[ {1}]", yes: "fly deploy; gcloud run deploy logs", no: "gcloud run services list"},
			rule{sub: "** " + readVerbs + "|ps|apps|releases|plan|listen|analyze", yes: "az vm list; fly status", no: "fly ssh console"},
			rule{when: hasOperands, risk: Remote, says: "Changes something with {name}: {rest}", yes: "gcloud compute ssh a; railway up", no: "az --version"}),
	}, {
		// These mostly work on the project, so only what they name as a change counts.
		names:  "wrangler vercel netlify firebase supabase amplify serverless sls sam cdk cdktf sst eb eas kamal cap skaffold tilt copilot azd fastlane surge gh-pages",
		values: "--project -P --env -e --stage --region --profile --config -c --token --scope --cwd", switches: "-y --yes --prod --force --local --remote",
		rules: append(platformRules("cdk destroy; wrangler kv key delete a; supabase db reset --linked", "vercel env pull", "wrangler login"),
			rule{sub: "migration|migrations up", unless: "--linked --remote", yes: "supabase migration up", no: "supabase migration up --linked"},
			rule{sub: "** deploy|deploy:*|publish|push|put|up|submit|promote|rollback|set|add|execute|apply|release|sync|*:set", unless: "--dry-run --local", risk: Remote, traits: needsHost,
				says: "Deploys or changes something with {name}: {sub}[ {1}]", yes: "wrangler deploy; supabase db push; cap production deploy", no: "wrangler dev; cdk synth; wrangler d1 execute a --local"},
			rule{when: deploysByDefault, risk: Remote, traits: needsHost, says: "Deploys the project with {name}", yes: "vercel --prod; gh-pages -d dist", no: "vercel dev; wrangler"}),
	}, {
		names: "gsutil rclone s3cmd mc azcopy b2", needsHost: true, plain: true, values: "-o --config --exclude --include",
		rules: []rule{
			{sub: "rm|rb|del|delete|deletefile|purge|remove|rmdir", unless: "--dry-run", risk: Remote, traits: irreversible, says: "Deletes {*} from remote storage", yes: "gsutil -m rm -r gs://a", no: "gsutil ls"},
			{sub: "sync|rsync|mirror|move|mv|moveto", unless: "--dry-run", risk: Remote, traits: irreversible, paths: copies, says: "Makes {last} match {1}, which can delete files", yes: "rclone sync . r:a", no: "rclone check . r:a"},
			{sub: "cp|copy|copyto|put", when: endsRemote, risk: Remote, paths: copies, says: "Copies {1} to {last}", yes: "gsutil cp a gs://b", no: "gsutil cp gs://b/a ."},
			{sub: "acl|iam|policy|anonymous set|ch", risk: Remote, says: "Changes who can read {last}", yes: "gsutil iam ch allUsers:objectViewer gs://a", no: "gsutil iam get gs://a"},
			{sub: "config show|dump", risk: Credential, says: "Prints your credentials for remote storage", yes: "rclone config dump", no: "rclone listremotes"},
		},
	}}
}

// platformRules are those that the command lines of all platforms share. Each argument holds a rule's examples.
func platformRules(deletes, reveals, signs string) []rule {
	program, _, _ := strings.Cut(signs, " ")
	return []rule{
		{sub: "** " + deleteVerbs, unless: "--dry-run --local", risk: Remote, traits: irreversible | needsHost, says: "Deletes with {name}: {sub}[ {1}]", yes: deletes, no: program + " list"},
		{when: revealsSecret, risk: Credential, traits: needsHost, says: "Fetches a secret with {name}: {rest}", yes: reveals, no: program + " secrets list"},
		signsIn("** login|logout|activate-service-account", signs, program+" whoami"),
	}
}

func provisioners() []program {
	return []program{{
		names: "terraform tofu terragrunt", singleDash: true, where: "[, in {-chdir}]", values: "-var -var-file -target -out -state", switches: "-auto-approve -destroy -no-color -json -raw",
		rules: []rule{
			{sub: "** destroy", risk: Remote, traits: irreversible | needsHost, says: "Destroys {-target|all the infrastructure that this configuration manages}", yes: "terraform -chdir=prod destroy; terragrunt run-all destroy", no: "terraform plan -destroy"},
			{sub: "** apply", with: "-destroy", risk: Remote, traits: irreversible | needsHost, says: "Destroys all the infrastructure that this configuration manages", yes: "tofu apply -destroy", no: "tofu apply"},
			{sub: "** apply", risk: Remote, traits: irreversible | needsHost, says: "Changes real infrastructure to match {1|this configuration}", yes: "terraform apply -auto-approve", no: "terraform plan"},
			{sub: "state|workspace rm|mv|push|replace-provider|delete", risk: Remote, traits: irreversible | needsHost, says: "Rewrites the infrastructure's state: {sub}[ {1}]", yes: "terraform state rm a.b", no: "terraform state list"},
			{sub: "import|taint|untaint|force-unlock|refresh", risk: Remote, traits: needsHost, says: "Changes the infrastructure's state: {sub}[ {1}]", yes: "terraform force-unlock 1", no: "terraform fmt"},
			{sub: "init", with: "-migrate-state -force-copy", risk: Remote, traits: needsHost, says: "Moves the infrastructure's state to another place", yes: "terraform init -migrate-state", no: "terraform init"},
			{sub: "state pull", risk: Credential, traits: needsHost, says: "Prints the infrastructure's state, with its secrets", yes: "terraform state pull", no: "terraform validate"},
			{sub: "output|show", with: "-json -raw", risk: Credential, traits: needsHost, says: "Prints the infrastructure's values, secret ones too", yes: "terraform output -json", no: "terraform output"},
			{sub: "plan|state|output", traits: needsHost, yes: "terraform plan", no: "terraform validate"},
		},
	}, {
		names: "pulumi", needsHost: true, where: "[, in the stack {-s --stack}]", values: "-C --cwd -s --stack", switches: "-y --yes",
		rules: []rule{
			{sub: "** destroy|down|rm|delete", risk: Remote, traits: irreversible, says: "Destroys infrastructure or its state", yes: "pulumi destroy -s prod", no: "pulumi preview"},
			{sub: "up|update|import|refresh", risk: Remote, traits: irreversible, says: "Changes real infrastructure to match this program", yes: "pulumi up -y", no: "pulumi stack ls"},
			{with: "--show-secrets", risk: Credential, says: "Prints the stack's secrets", yes: "pulumi config --show-secrets", no: "pulumi config"},
		},
	}, {
		names: "ansible ansible-playbook salt pssh pdsh fab", needsHost: true, plain: true, values: "-i --inventory -l --limit -e --extra-vars -m -a -u -t --tags",
		rules: []rule{{unless: "--check -C --syntax-check --list-hosts --list-tasks --list-tags --list", when: hasOperands, risk: Remote, says: "Runs {1} on other machines[, those of {-i --inventory}]",
			yes: "ansible-playbook -i prod site.yml", no: "ansible-playbook --syntax-check site.yml"}},
	}}
}

// reachesHost reports whether a container is given the run of the machine.
func reachesHost(c *call) bool {
	if c.has("--privileged --cap-add") || c.value("--pid --userns --ipc") == "host" {
		return true
	}
	return slices.ContainsFunc(c.values("-v --volume --mount"), func(w word) bool {
		source, _, _ := strings.Cut(w.text, ":")
		return strings.Contains(w.text, "docker.sock") || strings.Contains(w.text, "source=/,") ||
			fits("/|/etc|/root|/home|/var|/usr|/Users|~|~/|~/.*|$HOME|$HOME/.*|${HOME}", source)
	})
}

func carriesRemoval(c *call) bool {
	return slices.ContainsFunc(c.operands, func(w word) bool { return w.text == "rm" && c.has("-r -R") || strings.Contains(w.text, "rm -r") })
}

func revealsSecret(c *call) bool {
	words := strings.Join(texts(c.words), " ")
	if c.Name == "heroku" && fits("config|config:get*|auth:token|pg:credentials*", words) {
		return true
	}
	return ContainsAny(words, "print-access-token", "print-identity-token", "get-access-token", "auth token", "versions access", "secret show",
		"secret download", "keys list", "keys create", "credential show", "show-connection-string", "env pull", "env:get", "secrets:access")
}

func deploysByDefault(c *call) bool {
	return c.Name == "surge" || c.Name == "gh-pages" || c.Name == "vercel" && (!hasOperands(c) && !c.has("-v -h") || fits(".|./*", c.operand(0)))
}
